package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

// search times a text search that must read every event of an org.
func (b *benchmark) search(ctx context.Context) ([]measurement, error) {
	const searches = 3
	stored := load{events: b.scaled(100_000), orgs: 1, batch: 100, keyed: true}

	// The load waits for its deliveries, which batches make quick.
	return measure(ctx, b, setup{orgs: 1, batch: 100}, func(e *environment) ([]measurement, error) {
		if _, err := e.rate(ctx, stored); err != nil {
			return nil, err
		}

		var rates []float64
		for range searches {
			began := time.Now()
			for _, err := range e.api.WithOrg("1").SearchEvents(ctx, client.EventSearch{Text: "nowhere at all"}) {
				if err != nil {
					return nil, fmt.Errorf("search: %w", err)
				}
				return nil, errors.New("the search found an event")
			}
			rates = append(rates, float64(stored.events)/time.Since(began).Seconds())
		}
		return []measurement{{Name: "events searched/s", Value: median(rates)}}, nil
	})
}
