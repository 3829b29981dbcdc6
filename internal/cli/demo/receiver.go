package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/signature"
)

// receiver plays the customer's server.
type receiver struct {
	*httptest.Server
	secret string
	out    io.Writer
	// arrivals has room for the show. What comes after it is only printed.
	arrivals chan arrival
	failOnce sync.Once
}

type arrival struct {
	eventID string
	err     error
}

func startReceiver(out io.Writer) *receiver {
	r := &receiver{secret: hook.NewSecretText(), out: out, arrivals: make(chan arrival, len(story))}
	r.Server = httptest.NewServer(r)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	header, now := request.Header, time.Now()
	body, err := io.ReadAll(request.Body)
	err = errors.Join(err,
		signature.VerifyStandard(header, body, now, r.secret),
		signature.VerifyTimestamped(header.Get("X-KB-Signature"), body, now, r.secret))

	status, verdict, remark := http.StatusNoContent, "signatures valid", ""
	if err != nil {
		status, verdict = http.StatusBadRequest, "SIGNATURE INVALID"
	} else if header.Get("X-KB-Sequence") == "2" {
		r.failOnce.Do(func() { status, remark = http.StatusInternalServerError, "  <- fails on purpose" })
	}
	text := func(name string) string { return hook.Printable(header.Get(name), hook.MaxNameBytes) }
	_, _ = fmt.Fprintf(r.out, "  %s  #%s %-16s attempt %s  %s  answered %d%s\n",
		now.Format("15:04:05.000"), text("X-KB-Sequence"), text("X-KB-Event"), text("X-KB-Attempt"), verdict, status, remark)
	w.WriteHeader(status)
	if status != http.StatusInternalServerError {
		select {
		case r.arrivals <- arrival{header.Get("Webhook-Id"), err}:
		default:
		}
	}
}

// await returns the ids of the first events that it took, in the order that they came.
func (r *receiver) await(ctx context.Context, count int) (ids []string, _ error) {
	for len(ids) < count {
		select {
		case arrived := <-r.arrivals:
			if arrived.err != nil {
				return nil, fmt.Errorf("a delivery did not verify: %w", arrived.err)
			}
			ids = append(ids, arrived.eventID)
		case <-ctx.Done():
			return nil, fmt.Errorf("only %d of %d events arrived: %w", len(ids), count, ctx.Err())
		}
	}
	return ids, nil
}
