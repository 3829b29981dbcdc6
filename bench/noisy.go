package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	quietOrg      = 1
	firstNoisyOrg = 2
	noisyOrgs     = 5
)

// noisyOrg returns the id of a noisy org. Consecutive values of i cycle through the noisy orgs.
func noisyOrg(i int) int {
	return firstNoisyOrg + i%noisyOrgs
}

// source is the way in which the quiet org publishes.
type source int

const (
	throughAPI source = iota
	throughOutbox
	throughQueue // a Kafka topic with one partition
)

// noisyEnvironment is an environment with one quiet org and several noisy orgs. Most of its methods return no error.
// They record the first error for firstError, so that each noisy workload in noise.go is a plain list of steps.
type noisyEnvironment struct {
	*environment
	ctx context.Context
	// applicationURL is the database that has the outbox.
	applicationURL string
	producer       *kgo.Client
	hungReceivers  []*hungReceiver

	mu  sync.Mutex
	err error
}

// recordError stores err, unless an error has already been stored.
func (e *noisyEnvironment) recordError(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.err == nil {
		e.err = err
	}
}

func (e *noisyEnvironment) firstError() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// request makes an API request, and copies the response's body to out. The route is a method and a path.
func (e *noisyEnvironment) request(ctx context.Context, key string, org int, route, body string, out io.Writer) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, e.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Arauto-Org": {strconv.Itoa(org)}}

	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%.80s: %w", route, err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(out, response.Body); err != nil {
		return fmt.Errorf("%.80s: read the response: %w", route, err)
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%.80s: %s", route, response.Status)
	}
	return nil
}

// created has the fields of a response that later steps need.
type created struct {
	ID  json.RawMessage // a number or a string
	Key string
}

// call makes a request as the operator.
func (e *noisyEnvironment) call(org int, route, body string) created {
	var response bytes.Buffer
	e.recordError(e.request(e.ctx, operatorKey, org, route, body, &response))

	var fields created
	_ = json.Unmarshal(response.Bytes(), &fields) // Some responses are empty.
	return fields
}

// noisyURL returns a sink URL whose requests are not timed.
func (e *noisyEnvironment) noisyURL() string {
	return e.receivers.URL + "/2"
}

// addWebhook returns the new webhook's path in the API. The fields are JSON without the braces.
func (e *noisyEnvironment) addWebhook(org int, url, fields string) string {
	webhook := e.call(org, "POST /v1/webhooks", `{"url":"`+url+`",`+fields+`}`)
	return "/v1/webhooks/" + strings.Trim(string(webhook.ID), `"`)
}

func (e *noisyEnvironment) addPausedWebhook(fields string) string {
	path := e.addWebhook(firstNoisyOrg, e.noisyURL(), fields)
	e.call(firstNoisyOrg, "POST "+path+"/pause", "")
	return path
}

// addHungWebhooks gives each noisy org 100 webhooks whose receiver never responds.
func (e *noisyEnvironment) addHungWebhooks(ordering string) {
	hung := newHungReceiver()
	e.hungReceivers = append(e.hungReceivers, hung)
	for i := range noisyOrgs {
		for range 100 {
			e.addWebhook(noisyOrg(i), hung.server.URL, `"events":["*"],"ordering":"`+ordering+`"`)
		}
	}
}

func (e *noisyEnvironment) abortHungReceivers() {
	for _, hung := range e.hungReceivers {
		hung.abort()
	}
}

func (e *noisyEnvironment) publishMany(org, count int, data string) {
	for range count {
		e.call(org, "POST /v1/events", `{"type":"a","data":`+data+`}`)
	}
}

// publishInTurn returns a noise function that publishes events to the noisy orgs in round-robin order.
func (e *noisyEnvironment) publishInTurn(events int, data string) noise {
	return func(ctx context.Context) {
		for i := range events {
			if ctx.Err() != nil {
				return
			}
			e.publishMany(noisyOrg(i), 1, data)
		}
	}
}

// readRepeatedly returns a noise function in which several clients request the given path in a loop.
// The clients use an ordinary key of a noisy org, and cancel each request after the timeout.
func (e *noisyEnvironment) readRepeatedly(path string, timeout time.Duration) noise {
	const callers = 32
	key := e.call(firstNoisyOrg, "POST /v1/keys", `{"name":"k","role":"admin","scopes":["events:read"]}`).Key
	readOnce := func(ctx context.Context) {
		ctx, hangUp := context.WithTimeout(ctx, timeout)
		defer hangUp()
		err := e.request(ctx, key, firstNoisyOrg, "GET "+path, "", io.Discard)
		if ctx.Err() == nil {
			e.recordError(err)
		}
	}

	return func(ctx context.Context) {
		var reading sync.WaitGroup
		for range callers {
			reading.Go(func() {
				for ctx.Err() == nil {
					readOnce(ctx)
				}
			})
		}
		reading.Wait()
	}
}

// execute runs a statement in the application's database.
func (e *noisyEnvironment) execute(statement string) {
	conn, err := pgx.Connect(e.ctx, e.applicationURL)
	if err != nil {
		e.recordError(fmt.Errorf("connect to the application's database: %w", err))
		return
	}
	defer func() { _ = conn.Close(e.ctx) }()

	_, err = conn.Exec(e.ctx, statement)
	e.recordError(err)
}

// insertInOutbox inserts the rows that a query selects.
func (e *noisyEnvironment) insertInOutbox(query string) {
	e.execute("INSERT INTO arauto_outbox (org, type, data, object_id) " + query)
}

func (e *noisyEnvironment) produce(message string) {
	e.producer.Produce(e.ctx, kgo.StringRecord(message), func(_ *kgo.Record, err error) { e.recordError(err) })
}

// quietLatencies publishes 100 events a second in the quiet org, and returns how long each event took to arrive.
func (e *noisyEnvironment) quietLatencies(through source, events int) ([]float64, error) {
	switch through {
	case throughOutbox:
		return e.outboxLatencies(events)
	case throughQueue:
		return e.sourceLatencies(events, func(data string) {
			e.produce(`{"org":1,"type":"order.paid","data":` + data + `}`)
		})
	default:
		return e.pacedLatencies(e.ctx, 1, events)
	}
}

func (e *noisyEnvironment) outboxLatencies(events int) ([]float64, error) {
	conn, err := pgx.Connect(e.ctx, e.applicationURL)
	if err != nil {
		return nil, fmt.Errorf("connect to the application's database: %w", err)
	}
	defer func() { _ = conn.Close(e.ctx) }()

	const insert = "INSERT INTO arauto_outbox (org, type, data) VALUES ('1', 'order.paid', $1::text::json)"
	return e.sourceLatencies(events, func(data string) {
		_, err := conn.Exec(e.ctx, insert, data)
		e.recordError(err)
	})
}

func (e *noisyEnvironment) sourceLatencies(events int, publish func(data string)) ([]float64, error) {
	e.timedWebhooks.Store(1) // Only the first webhook, which is the quiet org's, is timed.
	pace := time.Tick(10 * time.Millisecond)
	for range events {
		<-pace
		publish(fmt.Sprintf(`{%s%d"}`, sentFieldPrefix, time.Now().UnixNano()))
	}
	return e.takeLatencies(e.ctx, events)
}
