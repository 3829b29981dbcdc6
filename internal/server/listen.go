package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
)

// listen binds the ports of the API and of the metrics. Run serves them.
func (s *Server) listen(ctx context.Context) error {
	listener, err := s.bind(ctx, "--listen", s.settings.Listen)
	if err != nil {
		return err
	}
	if s.certificate == nil {
		s.URL = "http://" + listener.Addr().String()
		s.listener = listener
	} else {
		s.URL = "https://" + listener.Addr().String()
		s.listener = s.certificate.serve(listener)
		s.workers = append(s.workers, s.certificate.watch)
	}

	if s.settings.MetricsListen == "" {
		return nil
	}
	s.metricsListener, err = s.bind(ctx, "--metrics-listen", s.settings.MetricsListen)
	return err
}

func (s *Server) bind(ctx context.Context, setting, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting, err)
	}
	s.closers = append(s.closers, func() error {
		_ = listener.Close() // It is already closed if it was served.
		return nil
	})
	return listener, nil
}

func (s *Server) publicURL() string { return s.publicURLFor(s.URL) }

func (s *Server) publicURLFor(listenURL string) string {
	// A browser cannot open the wildcard address, so loopback takes its place.
	const loopback = "//127.0.0.1:"
	reachable := strings.NewReplacer("//[::]:", loopback, "//0.0.0.0:", loopback, "//:", loopback).Replace(listenURL)
	return strings.TrimRight(cmp.Or(s.settings.PublicURL, reachable), "/")
}
