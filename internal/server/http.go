package server

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

// requestGrace is how long a stopping server waits for the requests that it is serving.
const requestGrace = 15 * time.Second

// Serve serves until ctx ends, and then finishes its requests. Its timeouts keep slow clients from holding it.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	return serve(ctx, listener, handler, divideFiles(openFileLimit(), slog.New(slog.DiscardHandler)).inbound, log)
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, maxConnections int64, log *slog.Logger) error {
	server := &http.Server{
		ConnState:         newConnections(maxConnections).track,
		Handler:           hurried(handler),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          stdlog.New(httpLog{log}, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// httpLog takes net/http's lines. Anyone can cause a failed handshake, so that is no error of ours.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Debug(text)
	} else {
		l.log.Error(text)
	}
	return len(line), nil
}

// hurried gives little time to the rest of a body that next has not read. net/http would wait a minute for
// it, so a caller who was refused, and holds no share of anything, could keep every connection.
func hurried(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength == 0 {
			next.ServeHTTP(w, request)
			return
		}
		watched, body := *request, &watchedBody{ReadCloser: request.Body, left: request.ContentLength}
		watched.Body = body
		if next.ServeHTTP(w, &watched); body.left != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(100 * time.Millisecond)) // which this server supports
		}
	})
}

type watchedBody struct {
	io.ReadCloser
	left int64 // below 0 while the length is not known
}

func (b *watchedBody) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	if b.left -= int64(count); errors.Is(err, io.EOF) {
		b.left = 0
	}
	return count, err
}
