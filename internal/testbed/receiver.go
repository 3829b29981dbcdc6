package testbed

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/jsonpath"
)

// Receiver is a customer's server. It responds with 204 unless told otherwise.
type Receiver struct {
	*httptest.Server
	t        *testing.T
	requests chan *Request
	handler  atomic.Pointer[http.HandlerFunc]
}

// Request is a request that a receiver got.
type Request struct {
	Method, URI string
	Header      http.Header
	Body        []byte
}

// Field is [Response.Field] for the body.
func (r *Request) Field(path string) string { return jsonpath.Field(r.Body, path) }

// NewReceiver starts a receiver.
func NewReceiver(t *testing.T) *Receiver {
	receiver := NewUnstartedReceiver(t)
	receiver.Start()
	return receiver
}

// NewUnstartedReceiver returns a receiver that is not started yet, so that the test can start it with TLS.
func NewUnstartedReceiver(t *testing.T) *Receiver {
	receiver := &Receiver{t: t, requests: make(chan *Request, 10_000)}
	receiver.SetStatus(http.StatusNoContent)
	receiver.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		// The handler is loaded first, because the test may change it as soon as it sees the request.
		handler := *receiver.handler.Load()
		receiver.requests <- &Request{
			Method: request.Method,
			URI:    request.RequestURI,
			Header: request.Header,
			Body:   body,
		}
		handler(w, request)
	}))
	t.Cleanup(receiver.Close)
	return receiver
}

// Handle sets the handler of all later requests.
func (r *Receiver) Handle(handler http.HandlerFunc) { r.handler.Store(&handler) }

// SetStatus sets the status of all later responses.
func (r *Receiver) SetStatus(status int) {
	r.Handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

// Next waits for the next request.
func (r *Receiver) Next() *Request {
	r.t.Helper()
	return receive(r.t, r.requests, "request")
}

func receive[Item any](t *testing.T, items <-chan *Item, noun string) *Item {
	t.Helper()
	select {
	case item := <-items:
		return item
	case <-time.After(WaitTimeout):
		t.Fatalf("no %s came", noun)
		return nil
	}
}

// Collect waits for count requests, and returns the given field of each request's body.
func (r *Receiver) Collect(count int, field string) []string {
	r.t.Helper()
	values := make([]string, count)
	for i := range values {
		values[i] = r.Next().Field(field)
	}
	return values
}

// Unread counts the requests that Next has not returned.
func (r *Receiver) Unread() int { return len(r.requests) }
