package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/client"
)

// history measures publishing and reading with some events stored, and again with ten times as many.
func (b *benchmark) history(ctx context.Context) ([]measurement, error) {
	w := b.mainWorkload()
	return measure(ctx, b, w.setup, func(e *environment) ([]measurement, error) {
		// These are the oldest events, and the only events of their type.
		if err := e.publish(ctx, load{events: 20, orgs: 1, rare: true}); err != nil {
			return nil, err
		}
		small, err := e.measureWithHistory(ctx, b.scaled(200_000), w.load)
		if err != nil {
			return nil, err
		}
		large, err := e.measureWithHistory(ctx, b.scaled(2_000_000), w.load)
		if err != nil {
			return nil, err
		}
		return compare(large, "a tenth as many", small), nil
	})
}

func (e *environment) measureWithHistory(ctx context.Context, stored int, l load) ([]measurement, error) {
	if err := e.fillHistory(ctx, stored); err != nil {
		return nil, err
	}
	rate, err := e.rate(ctx, l)
	if err != nil {
		return nil, err
	}
	reads, err := e.timeReads(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]measurement{{Name: eventsPerSecond, Value: rate}}, reads), nil
}

// fillHistory publishes events until the given total is stored. A quarter of the events go to the first org.
func (e *environment) fillHistory(ctx context.Context, total int) error {
	const maxStep = 100_000
	orgs := e.setup.orgs
	for {
		stored := int(e.arrived.Load())
		if stored >= total {
			return nil
		}
		log.Printf("%d of %d events stored", stored, total)

		events := min(maxStep, max(2*orgs, total-stored))
		if _, err := e.rate(ctx, load{events: events / 4, orgs: 1, batch: 100}); err != nil {
			return err
		}
		if _, err := e.rate(ctx, load{events: events - events/4, skip: 1, orgs: orgs - 1, batch: 100}); err != nil {
			return err
		}
	}
}

// timedRead is a kind of read. Its measurement is the median time of its slowest path.
type timedRead struct {
	name  string
	paths []string
}

// timeReads times each kind of read in the API, and the console's pages.
func (e *environment) timeReads(ctx context.Context) ([]measurement, error) {
	const requestsPerMeasurement = 1000
	jar, _ := cookiejar.New(nil) // It cannot fail without options.
	browser := &http.Client{Jar: jar, Transport: e.transport}
	if err := fetch(ctx, browser, http.MethodPost, e.url+"/console/sign-in", url.Values{"key": {operatorKey}}); err != nil {
		return nil, err
	}
	reads, err := e.listReads(ctx)
	if err != nil {
		return nil, err
	}

	var measurements []measurement
	for _, read := range reads {
		slowest := 0.0
		for _, path := range read.paths {
			took, err := medianFetchTime(ctx, browser, e.url+path, requestsPerMeasurement/len(read.paths))
			if err != nil {
				return nil, err
			}
			slowest = max(slowest, took)
		}
		measurements = append(measurements, measurement{Name: read.name, Value: slowest})
	}
	return measurements, nil
}

func (e *environment) listReads(ctx context.Context) ([]timedRead, error) {
	pages, err := e.consolePages(ctx)
	if err != nil {
		return nil, err
	}
	// The search lists the newest event first, so the last values are those of the oldest event.
	var oldestID, early string
	for event, err := range e.api.WithOrg("1").SearchEvents(ctx, client.EventSearch{Types: []string{"refund.*"}}) {
		if err != nil {
			return nil, fmt.Errorf("find the oldest event: %w", err)
		}
		oldestID = event.ID
		early = url.QueryEscape(event.AcceptedAt.Add(time.Second).Format(time.RFC3339Nano))
	}

	deliveries := "/v1/webhooks/" + e.webhookIDs[0] + "/deliveries"
	return []timedRead{
		{"feed, ms", []string{"/v1/webhook-events"}},
		{"feed of a rare type, ms", []string{"/v1/webhook-events?type=refund.*"}},
		{"search by id, ms", []string{"/v1/events?id=" + oldestID}},
		{"search by object, ms", []string{"/v1/events?object_type=order&object_id=7"}},
		{"search by type, ms", []string{"/v1/events?type=refund.*", "/v1/events?type=order.paid"}},
		{"search by time, ms", []string{"/v1/events?until=" + early}},
		{"log, ms", []string{deliveries}},
		{"log of a rare status, ms", []string{deliveries + "?status=exhausted"}},
		{"slowest console page, ms", pages},
	}, nil
}

func (e *environment) consolePages(ctx context.Context) ([]string, error) {
	newest, err := e.newestDelivery(ctx)
	if err != nil {
		return nil, err
	}
	const org = "/console/orgs/1"
	webhook := org + "/webhooks/" + e.webhookIDs[0]
	delivery := fmt.Sprint(webhook, "/deliveries/", newest.ID)

	return []string{
		"/console/", "/console/orgs", "/console/orgs?search=bench", "/console/catalog", "/console/catalog/edit",
		"/console/reference", "/console/backlog", "/console/audit", "/console/rejected", "/console/search?q=nowhere",

		org + "/webhooks", org + "/new-webhook", org + "/catalog", org + "/keys", org + "/alerts", org + "/settings",
		org + "/audit", org + "/jobs", org + "/jobs/new", org + "/publish", org + "/reference", org + "/search?q=nowhere",
		org + "/events", org + "/events?type=refund.*", org + "/events?text=nowhere", org + "/events/" + newest.EventID,

		webhook, webhook + "?status=exhausted", webhook + "?range=month",
		webhook + "/edit", webhook + "/secret", webhook + "/recover",
		delivery, delivery + "/attempts/1",
	}, nil
}

func (e *environment) newestDelivery(ctx context.Context) (*client.Delivery, error) {
	for delivery, err := range e.api.WithOrg("1").Deliveries(ctx, e.webhookIDs[0], client.DeliveryFilter{}) {
		if err != nil {
			return nil, fmt.Errorf("list deliveries: %w", err)
		}
		return delivery, nil
	}
	return nil, errors.New("the first webhook has no delivery")
}

// medianFetchTime requests an address repeatedly, and returns the median duration in milliseconds.
func medianFetchTime(ctx context.Context, browser *http.Client, address string, requests int) (float64, error) {
	times := make([]float64, requests)
	for i := range times {
		began := time.Now()
		if err := fetch(ctx, browser, http.MethodGet, address, nil); err != nil {
			return 0, err
		}
		times[i] = milliseconds(time.Since(began))
	}
	return median(times), nil
}

// fetch reads a page or an API response to its end.
func fetch(ctx context.Context, browser *http.Client, method, address string, form url.Values) error {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + operatorKey},
		"Arauto-Org":    {"1"},
		"Content-Type":  {"application/x-www-form-urlencoded"},
	}
	response, err := browser.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	// Reject a redirect, such as to the sign-in page, because the wrong page would be timed.
	wasRedirected := method == http.MethodGet && response.Request.URL.Path != request.URL.Path
	if response.StatusCode != http.StatusOK || wasRedirected {
		return fmt.Errorf("%s: %s, at %s", address, response.Status, response.Request.URL.Path)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
