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

// certificate is the server's own, kept in step with its files.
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
	if last := c.current.Swap(&pair); last != nil && !slices.EqualFunc(last.Certificate, pair.Certificate, bytes.Equal) {
		c.log.Info("serving a new certificate", "expires", pair.Leaf.NotAfter)
	}
	return nil
}

// watch reads the files and not their times, which a swapped link, as in Kubernetes, need not change.
func (c *certificate) watch(ctx context.Context) {
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if err := c.load(); err == nil {
			failures = 0
		} else if failures++; failures == 2 { // one may fall between the writes of the two files
			c.log.Error("cannot read the new certificate; serving the last good one", "error", err)
		}
	}
}

// serve offers no HTTP/2, since the bound on connections is also the bound on requests.
func (c *certificate) serve(listener net.Listener) net.Listener {
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil },
	})
}
