package signature_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/signature"
)

const exampleSecret = "whsec_c2FtcGxlIHNlY3JldCwgbm90IGZvciB1c2Ug"

// An HTTP handler verifies the raw body before it parses the body.
func ExampleVerifyStandard() {
	handler := func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, 4<<20))
		if err != nil {
			http.Error(w, "cannot read the body", http.StatusBadRequest)
			return
		}
		if err := signature.VerifyStandard(request.Header, body, time.Now(), exampleSecret); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, "verified\n")
	}

	// The second request has the signature of the first, but another body.
	const signed = `{"type":"order.paid","data":{"total":100}}`
	for _, body := range []string{signed, `{"type":"order.paid","data":{"total":1}}`} {
		request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", strings.NewReader(body))
		if err := signature.SignStandard(request.Header, "evt_1", []byte(signed), time.Now(), exampleSecret); err != nil {
			log.Fatal(err)
		}
		response := httptest.NewRecorder()
		handler(response, request)
		fmt.Print(response.Code, " ", response.Body)
	}

	// Output:
	// 200 verified
	// 400 no signature matches
}

// During a rotation, give both secrets. A delivery that either of them signed is valid.
func ExampleVerifyTimestamped() {
	const newSecret = "whsec_YW5vdGhlciBzZWNyZXQgZm9yIHRlc3Rz"
	body := []byte(`{"type":"order.paid"}`)
	sentAt := time.Date(2026, time.October, 5, 10, 0, 0, 0, time.UTC)
	value := signature.SignTimestamped(body, sentAt, exampleSecret)

	fmt.Println(signature.VerifyTimestamped(value, body, sentAt, newSecret, exampleSecret))

	err := signature.VerifyTimestamped(value, body, sentAt.Add(time.Hour), newSecret, exampleSecret)
	fmt.Println(errors.Is(err, signature.ErrTimestamp))
	fmt.Println(err)

	// Output:
	// <nil>
	// true
	// timestamp out of tolerance: signed at 2026-10-05T10:00:00Z, 1h0m0s before now; the tolerance is 5m0s
}

func ExampleVerifyBody() {
	body := []byte(`{"type":"order.paid"}`)
	value := "sha256=" + signature.SignBody(body, exampleSecret)

	fmt.Println(signature.VerifyBody(value, body, exampleSecret))
	fmt.Println(signature.VerifyBody(value, body, "another secret"))

	// Output:
	// <nil>
	// no signature matches
}
