package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/signature"
)

// receiver plays Acme's server. It prints each request, and fails once, on the second event.
type receiver struct {
	*httptest.Server
	secret string
	out    io.Writer
	// arrivals has room for the first order's events. Later events are only printed.
	arrivals  chan arrival
	hasFailed atomic.Bool
}

// arrival is a delivery that the receiver did not fail on purpose.
type arrival struct {
	eventID string
	// err is nil if the signatures were valid.
	err error
}

func startReceiver(out io.Writer) *receiver {
	r := &receiver{secret: hook.NewSecretText(), out: out, arrivals: make(chan arrival, len(orderEventTypes))}
	r.Server = httptest.NewServer(r)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	err := r.verify(request)
	switch {
	case err != nil:
		r.print(request, "SIGNATURE INVALID  responded 400")
		w.WriteHeader(http.StatusBadRequest)
	case request.Header.Get("X-KB-Sequence") == "2" && r.hasFailed.CompareAndSwap(false, true):
		r.print(request, "signatures valid  responded 500  <- fails on purpose")
		w.WriteHeader(http.StatusInternalServerError)
		return
	default:
		r.print(request, "signatures valid  responded 204")
		w.WriteHeader(http.StatusNoContent)
	}

	select {
	case r.arrivals <- arrival{eventID: request.Header.Get("Webhook-Id"), err: err}:
	default:
	}
}

// verify checks both signatures of the default profile.
func (r *receiver) verify(request *http.Request) error {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}

	now := time.Now()
	if err := signature.VerifyStandard(request.Header, body, now, r.secret); err != nil {
		return err
	}
	return signature.VerifyTimestamped(request.Header.Get("X-KB-Signature"), body, now, r.secret)
}

func (r *receiver) print(request *http.Request, outcome string) {
	header := func(name string) string { return hook.Printable(request.Header.Get(name), hook.MaxNameBytes) }
	_, _ = fmt.Fprintf(r.out, "  %s  #%s %-16s attempt %s  %s\n",
		time.Now().Format("15:04:05.000"), header("X-KB-Sequence"), header("X-KB-Event"), header("X-KB-Attempt"), outcome)
}

// await returns the ids of the first count events, in the order in which they arrived.
func (r *receiver) await(ctx context.Context, count int) ([]string, error) {
	var ids []string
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
