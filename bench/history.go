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

func (l *lab) history(ctx context.Context) ([]figure, error) {
	main := l.mainTrial()
	return measure(ctx, l, main.setup, func(r *rig) ([]figure, error) {
		var stages [2][]figure
		// These stay the only ones of their type, at the far end of the history.
		if _, err := r.publish(ctx, load{events: 20, orgs: 1, rare: true}, nil); err != nil {
			return nil, err
		}
		for i, size := range []int{l.scaled(200_000), l.scaled(2_000_000)} {
			for stored := 0; stored < size; stored = int(r.arrived.Load()) {
				log.Printf("%d of %d events stored", stored, size)
				events := min(100_000, max(2*main.orgs, size-stored))
				_, firstErr := r.rate(ctx, load{events: events / 4, orgs: 1, batch: 100})
				if _, err := r.rate(ctx, load{events: events - events/4, skip: 1, orgs: main.orgs - 1, batch: 100}); errors.Join(firstErr, err) != nil {
					return nil, errors.Join(firstErr, err)
				}
			}
			rate, rateErr := r.rate(ctx, main.load)
			reads, err := r.timeReads(ctx)
			if err := errors.Join(rateErr, err); err != nil {
				return nil, err
			}
			stages[i] = append([]figure{{Name: eventsPerSecond, Value: rate}}, reads...)
		}
		for i := range stages[1] {
			stages[1][i].Against, stages[1][i].Baseline = "a tenth as many", stages[0][i].Value
		}
		return stages[1], nil
	})
}

// timeReads gives the median time of each read of the API, and of the console's slowest page.
func (r *rig) timeReads(ctx context.Context) (figures []figure, _ error) {
	jar, _ := cookiejar.New(nil) // which cannot fail
	reader := &http.Client{Jar: jar, Transport: r.transport}
	if err := fetch(ctx, reader, http.MethodPost, r.url+"/console/sign-in", url.Values{"key": {operatorKey}}); err != nil {
		return nil, err
	}
	pages, err := r.consolePages(ctx)
	if err != nil {
		return nil, err
	}
	var id, early string
	for event, err := range r.api.WithOrg("1").SearchEvents(ctx, client.EventSearch{Types: []string{"refund.*"}}) {
		if err != nil {
			return nil, err
		}
		id, early = event.ID, url.QueryEscape(event.AcceptedAt.Add(time.Second).Format(time.RFC3339Nano))
	}
	deliveries := "/v1/webhooks/" + r.webhookIDs[0] + "/deliveries"
	for _, read := range []struct {
		name  string
		paths []string
	}{
		{"feed, ms", []string{"/v1/webhook-events"}}, {"feed of a rare type, ms", []string{"/v1/webhook-events?type=refund.*"}},
		{"search by id, ms", []string{"/v1/events?id=" + id}}, {"search by object, ms", []string{"/v1/events?object_type=order&object_id=7"}},
		{"search by type, ms", []string{"/v1/events?type=refund.*", "/v1/events?type=order.paid"}}, {"search by time, ms", []string{"/v1/events?until=" + early}},
		{"log, ms", []string{deliveries}}, {"log of a rare status, ms", []string{deliveries + "?status=exhausted"}}, {"slowest console page, ms", pages},
	} {
		var medians []float64
		for _, path := range read.paths {
			times := make([]float64, 1000/len(read.paths))
			for i := range times {
				began := time.Now()
				if err := fetch(ctx, reader, http.MethodGet, r.url+path, nil); err != nil {
					return nil, err
				}
				times[i] = milliseconds(time.Since(began))
			}
			medians = append(medians, quantile(times, 0.5))
		}
		figures = append(figures, figure{Name: read.name, Value: slices.Max(medians)})
	}
	return figures, nil
}

func (r *rig) consolePages(ctx context.Context) ([]string, error) {
	const org = "/console/orgs/1"
	webhook := org + "/webhooks/" + r.webhookIDs[0]
	for delivery, err := range r.api.WithOrg("1").Deliveries(ctx, r.webhookIDs[0], client.DeliveryFilter{}) {
		if err != nil {
			return nil, err
		}
		return []string{
			"/console/", "/console/orgs", "/console/orgs?search=bench", "/console/catalog", "/console/catalog/edit", "/console/reference",
			org + "/webhooks", org + "/new-webhook", org + "/events", org + "/events?type=refund.*", org + "/events/" + delivery.EventID,
			org + "/catalog", org + "/keys", org + "/alerts", org + "/settings", org + "/audit", org + "/jobs", org + "/jobs/new", org + "/publish", org + "/reference",
			"/console/backlog", "/console/audit", "/console/rejected", "/console/search?q=nowhere", org + "/search?q=nowhere", org + "/events?text=nowhere",
			webhook + "/secret", webhook + "/recover", fmt.Sprint(webhook, "/deliveries/", delivery.ID, "/attempts/1"),
			webhook, webhook + "?status=exhausted", webhook + "?range=month", webhook + "/edit", fmt.Sprint(webhook, "/deliveries/", delivery.ID),
		}, nil
	}
	return nil, errors.New("the first webhook has no delivery")
}

func fetch(ctx context.Context, reader *http.Client, method, address string, form url.Values) error {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + operatorKey}, "Arauto-Org": {"1"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := reader.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || method == http.MethodGet && response.Request.URL.Path != request.URL.Path {
		return fmt.Errorf("%s: %s, at %s", address, response.Status, response.Request.URL.Path)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
