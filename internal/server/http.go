package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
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
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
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
