package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/client"
)

// event has 1 KiB of data.
var event = func() string {
	const head, tail = `{"order":1042,"status":"paid","total":"59.90","tags":["a","b"],"note":"`, `"}`
	return `{"type":"order.paid","object":{"type":"order","id":"1042"},"data":` + head + strings.Repeat("x", 1024-len(head)-len(tail)) + tail + "}"
}()

// measure returns events a second, from the first publish to the last delivery.
// It fails if an acknowledged event does not arrive, or arrives out of order.
func measure(ctx context.Context, chosen options, startSender func(context.Context) (*sender, error)) (_ float64, err error) {
	sink := &sink{sequences: make([]atomic.Int64, chosen.Webhooks)}
	receivers := httptest.NewServer(sink)
	defer receivers.Close()
	sender, err := startSender(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sender.stop()) }()
	if err := register(ctx, sender.url, receivers.URL, chosen.Webhooks); err != nil {
		return 0, err
	}

	began := time.Now()
	published, err := publish(ctx, sender.url, chosen)
	if err != nil {
		return 0, err
	}
	if err := sink.await(ctx, published); err != nil {
		return 0, err
	}
	return float64(published) / time.Since(began).Seconds(), nil
}

func register(ctx context.Context, senderURL, receiversURL string, webhooks int) error {
	operator := client.New(senderURL, operatorKey)
	for i := range webhooks {
		if _, err := operator.CreateOrg(ctx, client.NewOrg{ID: int64(i + 1), Name: "bench"}); err != nil {
			return err
		}
		webhook := client.NewWebhook{URL: receiversURL + "/" + strconv.Itoa(i), Events: []string{"*"}, Ordering: "strict"}
		if _, err := operator.WithOrg(strconv.Itoa(i+1)).CreateWebhook(ctx, webhook); err != nil {
			return err
		}
	}
	return nil
}

func publish(ctx context.Context, senderURL string, chosen options) (int64, error) {
	transport := &http.Transport{MaxIdleConnsPerHost: chosen.Publishers}
	defer transport.CloseIdleConnections()
	var published atomic.Int64
	publishers, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(chosen.Duration)
	for range chosen.Publishers {
		publishers.Go(func() (err error) {
			for err == nil && time.Now().Before(end) {
				err = publishOne(ctx, transport, senderURL, published.Add(1)%int64(chosen.Webhooks)+1)
			}
			return err
		})
	}
	err := publishers.Wait()
	return published.Load(), err
}

func publishOne(ctx context.Context, transport *http.Transport, senderURL string, orgID int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, senderURL+"/v1/events", strings.NewReader(event))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+operatorKey)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Arauto-Org", strconv.FormatInt(orgID, 10))
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("publish: %s: %s", response.Status, answer)
	}
	return err
}

// sink is every receiver. The path is the webhook's number.
type sink struct {
	sequences           []atomic.Int64
	arrived, outOfOrder atomic.Int64
}

func (s *sink) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body)
	webhook, _ := strconv.Atoi(request.URL.Path[1:])
	sequence, _ := strconv.ParseInt(request.Header.Get("X-Kb-Sequence"), 10, 64)
	if s.sequences[webhook].Swap(sequence) != sequence-1 {
		s.outOfOrder.Add(1)
	}
	s.arrived.Add(1)
	w.WriteHeader(http.StatusNoContent)
}

func (s *sink) await(ctx context.Context, published int64) error {
	const patience = 15 * time.Second
	for seen, seenAt := int64(0), time.Now(); seen < published; time.Sleep(time.Millisecond) {
		if arrived := s.arrived.Load(); arrived > seen {
			seen, seenAt = arrived, time.Now()
		} else if time.Since(seenAt) > patience || ctx.Err() != nil {
			return fmt.Errorf("only %d of %d events arrived", seen, published)
		}
	}
	if count := s.outOfOrder.Load(); count > 0 {
		return fmt.Errorf("%d events arrived out of order", count)
	}
	return nil
}
