package server

import (
	"errors"
	"io"
	"net/http"
	"time"
)

// unreadBodyTimeout is how long a client has to send the rest of a body that its handler did not read.
const unreadBodyTimeout = 100 * time.Millisecond

// limitUnreadBodies shortens the wait for a body that next has not read. net/http would wait a minute for it.
// A rejected caller counts against no org's limits, so it could otherwise occupy every connection.
func limitUnreadBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength == 0 {
			next.ServeHTTP(w, request)
			return
		}

		body := &watchedBody{ReadCloser: request.Body, unread: request.ContentLength}
		watched := *request
		watched.Body = body
		next.ServeHTTP(w, &watched)

		if body.unread != 0 {
			// The connections of an http.Server always support deadlines.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(unreadBodyTimeout))
		}
	})
}

// watchedBody counts the bytes of a request's body that have not been read.
type watchedBody struct {
	io.ReadCloser
	// unread is negative while the length is not known.
	unread int64
}

func (b *watchedBody) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	b.unread -= int64(count)
	if errors.Is(err, io.EOF) {
		b.unread = 0
	}
	return count, err
}
