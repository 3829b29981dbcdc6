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
func (l *lab) history(ctx context.Context) ([]figure, error) {
	t := l.mainTrial()
	return measure(ctx, l, t.setup, func(r *rig) ([]figure, error) {
		// These stay the only events of their type, at the far end of the history.
		if err := r.publish(ctx, load{events: 20, orgs: 1, rare: true}); err != nil {
			return nil, err
		}
		small, err := r.measureWithHistory(ctx, l.scaled(200_000), t.load)
		if err != nil {
			return nil, err
		}
		large, err := r.measureWithHistory(ctx, l.scaled(2_000_000), t.load)
		if err != nil {
			return nil, err
		}
		return compare(large, "a tenth as many", small), nil
	})
}

func (r *rig) measureWithHistory(ctx context.Context, stored int, l load) ([]figure, error) {
	if err := r.fillHistory(ctx, stored); err != nil {
		return nil, err
	}
	rate, err := r.rate(ctx, l)
	if err != nil {
		return nil, err
	}
	reads, err := r.timeReads(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Concat([]figure{{Name: eventsPerSecond, Value: rate}}, reads), nil
}

// fillHistory publishes until a total number of events is stored. A quarter of them go to the first org.
func (r *rig) fillHistory(ctx context.Context, total int) error {
	const maxStep = 100_000
	orgs := r.setup.orgs
	for {
		stored := int(r.arrived.Load())
		if stored >= total {
			return nil
		}
		log.Printf("%d of %d events stored", stored, total)

		events := min(maxStep, max(2*orgs, total-stored))
		if _, err := r.rate(ctx, load{events: events / 4, orgs: 1, batch: 100}); err != nil {
			return err
		}
		if _, err := r.rate(ctx, load{events: events - events/4, skip: 1, orgs: orgs - 1, batch: 100}); err != nil {
			return err
		}
	}
}

// timedRead is a kind of read. Its figure is the median time of its slowest path.
type timedRead struct {
	name  string
	paths []string
}

// timeReads times each kind of read in the API, and the console's pages.
func (r *rig) timeReads(ctx context.Context) ([]figure, error) {
	const requestsPerFigure = 1000
	jar, _ := cookiejar.New(nil) // It cannot fail without options.
	browser := &http.Client{Jar: jar, Transport: r.transport}
	if err := fetch(ctx, browser, http.MethodPost, r.url+"/console/sign-in", url.Values{"key": {operatorKey}}); err != nil {
		return nil, err
	}
	reads, err := r.listReads(ctx)
	if err != nil {
		return nil, err
	}

	var figures []figure
	for _, read := range reads {
		slowest := 0.0
		for _, path := range read.paths {
			took, err := medianFetchTime(ctx, browser, r.url+path, requestsPerFigure/len(read.paths))
			if err != nil {
				return nil, err
			}
			slowest = max(slowest, took)
		}
		figures = append(figures, figure{Name: read.name, Value: slowest})
	}
	return figures, nil
}

func (r *rig) listReads(ctx context.Context) ([]timedRead, error) {
	pages, err := r.consolePages(ctx)
	if err != nil {
		return nil, err
	}
	// The search lists the newest event first, so the last values are those of the oldest event.
	var oldestID, early string
	for event, err := range r.api.WithOrg("1").SearchEvents(ctx, client.EventSearch{Types: []string{"refund.*"}}) {
		if err != nil {
			return nil, fmt.Errorf("find the oldest event: %w", err)
		}
		oldestID = event.ID
		early = url.QueryEscape(event.AcceptedAt.Add(time.Second).Format(time.RFC3339Nano))
	}

	deliveries := "/v1/webhooks/" + r.webhookIDs[0] + "/deliveries"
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

func (r *rig) consolePages(ctx context.Context) ([]string, error) {
	newest, err := r.newestDelivery(ctx)
	if err != nil {
		return nil, err
	}
	const org = "/console/orgs/1"
	webhook := org + "/webhooks/" + r.webhookIDs[0]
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

func (r *rig) newestDelivery(ctx context.Context) (*client.Delivery, error) {
	for delivery, err := range r.api.WithOrg("1").Deliveries(ctx, r.webhookIDs[0], client.DeliveryFilter{}) {
		if err != nil {
			return nil, fmt.Errorf("list deliveries: %w", err)
		}
		return delivery, nil
	}
	return nil, errors.New("the first webhook has no delivery")
}

// medianFetchTime is in milliseconds.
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

	// A redirect, for example to the sign-in page, would have the wrong page timed.
	wasRedirected := method == http.MethodGet && response.Request.URL.Path != request.URL.Path
	if response.StatusCode != http.StatusOK || wasRedirected {
		return fmt.Errorf("%s: %s, at %s", address, response.Status, response.Request.URL.Path)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
