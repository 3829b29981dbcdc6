package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/textfile"
)

// certificate is the server's TLS certificate, which is loaded again when its files change.
type certificate struct {
	chainPath, keyPath string
	log                *slog.Logger
	current            atomic.Pointer[tls.Certificate]
}

func (c *certificate) load() error {
	chain, err := textfile.Read(c.chainPath)
	if err != nil {
		return fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := textfile.Read(c.keyPath)
	if err != nil {
		return fmt.Errorf("--tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}

	last := c.current.Swap(&pair)
	if last != nil && !slices.EqualFunc(last.Certificate, pair.Certificate, bytes.Equal) {
		c.log.Info("serving a new certificate", "expires", pair.Leaf.NotAfter)
	}
	return nil
}

// watch reloads the certificate every second. It does not rely on the files' modification times, which may stay the
// same when a symbolic link is swapped, as in Kubernetes.
func (c *certificate) watch(ctx context.Context) {
	// A single failure is not logged, because a load can come between the writes of the two files.
	const failuresBeforeLog = 2

	failures := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}

		err := c.load()
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures == failuresBeforeLog {
			c.log.Error("cannot read the new certificate; serving the last good one", "error", err)
		}
	}
}

// serve wraps a listener in TLS. It does not offer HTTP/2, because the limit on connections must also limit requests.
func (c *certificate) serve(listener net.Listener) net.Listener {
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	})
}
