package server

import (
	"context"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

// requestGrace is how long a stopping server waits for the requests that it is serving.
const requestGrace = 15 * time.Second

// Serve serves HTTP until ctx ends, and then waits for the running requests.
// It sets timeouts, so that slow clients cannot occupy connections indefinitely.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	return serve(ctx, listener, handler, divideFiles(openFileLimit()).inbound, log)
}

func serve(
	ctx context.Context, listener net.Listener, handler http.Handler, maxConnections int64, log *slog.Logger,
) error {
	server := &http.Server{
		ConnState:         newConnections(maxConnections).track,
		Handler:           limitUnreadBodies(handler),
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
	if err := server.Shutdown(grace); err != nil {
		return server.Close()
	}
	return nil
}

// httpLog logs net/http's messages. Anyone can cause a failed handshake, so that is not logged as an error.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Debug(text)
	} else {
		l.log.Error(text)
	}
	return len(line), nil
}
