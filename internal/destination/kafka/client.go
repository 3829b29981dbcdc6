package kafka

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/arauto-webhooks/arauto/internal/destination/broker"
	"github.com/arauto-webhooks/arauto/internal/destination/guard"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// NewClient returns a client for settings that [Check] has accepted.
// The client dials every broker through the link, including those that other brokers advertise.
func NewClient(d *hook.Destination, link broker.Link, options ...kgo.Opt) (*kgo.Client, error) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if *d.TLS {
			return dialTLS(ctx, link, network, address)
		}
		return link.Dial(ctx, network, address)
	}

	options = append(options,
		kgo.SeedBrokers(d.Brokers...),
		kgo.Dialer(dial),
		kgo.ClientID("arauto"),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100*time.Millisecond),
	)
	if d.Username != "" {
		options = append(options, kgo.SASL(mechanismOf(d)))
	}
	return kgo.NewClient(options...)
}

func dialTLS(ctx context.Context, link broker.Link, network, address string) (net.Conn, error) {
	conn, err := link.Dial(ctx, network, address)
	if err != nil {
		return nil, err
	}

	config := link.TLS.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // The address is valid, because it has just been dialled.
	secure := tls.Client(conn, config)

	ctx, cancel := context.WithTimeout(ctx, guard.ConnectTimeout)
	defer cancel()
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}
