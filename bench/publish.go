package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// publishers is how many goroutines publish at once.
const publishers = 64

// rate publishes a load and returns the deliveries a second, from the first publish to the last delivery.
func (r *rig) rate(ctx context.Context, l load) (float64, error) {
	before := int(r.arrived.Load())
	deliveries := l.events * r.setup.webhooksPerOrg()

	began := time.Now()
	if err := r.publish(ctx, l); err != nil {
		return 0, err
	}
	if err := r.await(ctx, before+deliveries); err != nil {
		return 0, err
	}
	return float64(deliveries) / time.Since(began).Seconds(), nil
}

// pacedLatencies publishes 100 events a second to the first orgs, and returns how long each event took to arrive.
func (r *rig) pacedLatencies(ctx context.Context, orgs, events int) ([]float64, error) {
	r.timedWebhooks.Store(int64(orgs))
	if err := r.publish(ctx, load{events: events, orgs: orgs, perSecond: 100, keyed: true}); err != nil {
		return nil, err
	}
	return r.takeLatencies(ctx, events)
}

// publish returns when every event of a load has been acknowledged.
func (r *rig) publish(ctx context.Context, l load) error {
	_, err := r.publishUntil(ctx, l, new(atomic.Bool))
	return err
}

// publishUntil ends early once stop is set. It returns how many events were acknowledged.
func (r *rig) publishUntil(ctx context.Context, l load, stop *atomic.Bool) (int, error) {
	var taken, acknowledged atomic.Int64
	perRequest := max(1, l.batch)
	began := time.Now()

	group, ctx := errgroup.WithContext(ctx)
	for range publishers {
		group.Go(func() error {
			for !stop.Load() {
				first := int(taken.Add(int64(perRequest))) - perRequest
				if first >= l.events {
					break
				}
				if l.perSecond > 0 {
					offset := time.Duration(first) * time.Second / time.Duration(l.perSecond)
					time.Sleep(time.Until(began.Add(offset)))
				}

				count := min(perRequest, l.events-first)
				if err := r.post(ctx, &l, first, count); err != nil {
					return err
				}
				acknowledged.Add(int64(count))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return int(acknowledged.Load()), nil
}

// post publishes count events of a load in one request.
func (r *rig) post(ctx context.Context, l *load, first, count int) error {
	node := r.url
	if len(r.nodeURLs) > 0 {
		node = r.nodeURLs[rand.IntN(len(r.nodeURLs))]
	}
	path, body := l.request(first, count)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, node+path, bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + operatorKey}, "Content-Type": {"application/json"}}
	if !l.asMessages {
		request.Header["Arauto-Org"] = []string{l.orgOf(first)}
	}
	if l.keyed {
		key := strconv.FormatUint(rand.Uint64(), 36) + strconv.FormatUint(rand.Uint64(), 36)
		request.Header["Idempotency-Key"] = []string{key}
	}

	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("publish: %w", err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("read the response to a publish: %w", err)
	}
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("publish: %s: %s", response.Status, text)
	}
	return nil
}
