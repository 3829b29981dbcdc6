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

// noisyOrg returns each noisy org in turn, as i rises.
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

// noisyRig is a rig with a quiet org and some noisy ones. Most of its methods return no error.
// They keep the first error for the end, so that each neighbour in noise.go reads as a plain list of steps.
type noisyRig struct {
	*rig
	ctx context.Context
	// applicationURL is the database that has the outbox.
	applicationURL string
	producer       *kgo.Client
	hungReceivers  []*hungReceiver

	mu  sync.Mutex
	err error
}

// noteError does nothing with a nil error.
func (r *noisyRig) noteError(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

func (r *noisyRig) firstError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// request copies the response's body to out. The route is a method and a path.
func (r *noisyRig) request(ctx context.Context, key string, org int, route, body string, out io.Writer) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Arauto-Org": {strconv.Itoa(org)}}

	response, err := r.transport.RoundTrip(request)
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
func (r *noisyRig) call(org int, route, body string) created {
	var response bytes.Buffer
	r.noteError(r.request(r.ctx, operatorKey, org, route, body, &response))

	var fields created
	_ = json.Unmarshal(response.Bytes(), &fields) // Some responses are empty.
	return fields
}

// noisyURL is a path of the sink whose requests are not timed.
func (r *noisyRig) noisyURL() string {
	return r.receivers.URL + "/2"
}

// addWebhook returns the new webhook's path in the API. The fields are JSON without the braces.
func (r *noisyRig) addWebhook(org int, url, fields string) string {
	webhook := r.call(org, "POST /v1/webhooks", `{"url":"`+url+`",`+fields+`}`)
	return "/v1/webhooks/" + strings.Trim(string(webhook.ID), `"`)
}

func (r *noisyRig) addPausedWebhook(fields string) string {
	path := r.addWebhook(firstNoisyOrg, r.noisyURL(), fields)
	r.call(firstNoisyOrg, "POST "+path+"/pause", "")
	return path
}

// addHungWebhooks gives each noisy org 100 webhooks whose receiver never responds.
func (r *noisyRig) addHungWebhooks(ordering string) {
	hung := newHungReceiver()
	r.hungReceivers = append(r.hungReceivers, hung)
	for i := range noisyOrgs {
		for range 100 {
			r.addWebhook(noisyOrg(i), hung.server.URL, `"events":["*"],"ordering":"`+ordering+`"`)
		}
	}
}

func (r *noisyRig) abortHungReceivers() {
	for _, hung := range r.hungReceivers {
		hung.abort()
	}
}

func (r *noisyRig) publishMany(org, count int, data string) {
	for range count {
		r.call(org, "POST /v1/events", `{"type":"a","data":`+data+`}`)
	}
}

// publishInTurn returns a noise that publishes a number of events, to each noisy org in turn.
func (r *noisyRig) publishInTurn(events int, data string) noise {
	return func(ctx context.Context) {
		for i := range events {
			if ctx.Err() != nil {
				return
			}
			r.publishMany(noisyOrg(i), 1, data)
		}
	}
}

// readRepeatedly returns a noise in which several callers, with an ordinary key of a noisy org,
// read a path again and again. A caller hangs up when a request has taken the timeout.
func (r *noisyRig) readRepeatedly(path string, timeout time.Duration) noise {
	const callers = 32
	key := r.call(firstNoisyOrg, "POST /v1/keys", `{"name":"k","role":"admin","scopes":["events:read"]}`).Key
	readOnce := func(ctx context.Context) {
		ctx, hangUp := context.WithTimeout(ctx, timeout)
		defer hangUp()
		err := r.request(ctx, key, firstNoisyOrg, "GET "+path, "", io.Discard)
		if ctx.Err() == nil {
			r.noteError(err)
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
func (r *noisyRig) execute(statement string) {
	conn, err := pgx.Connect(r.ctx, r.applicationURL)
	if err != nil {
		r.noteError(fmt.Errorf("connect to the application's database: %w", err))
		return
	}
	defer func() { _ = conn.Close(r.ctx) }()

	_, err = conn.Exec(r.ctx, statement)
	r.noteError(err)
}

// insertInOutbox inserts the rows that a query selects.
func (r *noisyRig) insertInOutbox(query string) {
	r.execute("INSERT INTO arauto_outbox (org, type, data, object_id) " + query)
}

func (r *noisyRig) produce(message string) {
	r.producer.Produce(r.ctx, kgo.StringRecord(message), func(_ *kgo.Record, err error) { r.noteError(err) })
}

// quietLatencies publishes 100 events a second in the quiet org, and returns how long each event took to arrive.
func (r *noisyRig) quietLatencies(through source, events int) ([]float64, error) {
	switch through {
	case throughOutbox:
		return r.outboxLatencies(events)
	case throughQueue:
		return r.sourceLatencies(events, func(data string) {
			r.produce(`{"org":1,"type":"order.paid","data":` + data + `}`)
		})
	default:
		return r.pacedLatencies(r.ctx, 1, events)
	}
}

func (r *noisyRig) outboxLatencies(events int) ([]float64, error) {
	conn, err := pgx.Connect(r.ctx, r.applicationURL)
	if err != nil {
		return nil, fmt.Errorf("connect to the application's database: %w", err)
	}
	defer func() { _ = conn.Close(r.ctx) }()

	const insert = "INSERT INTO arauto_outbox (org, type, data) VALUES ('1', 'order.paid', $1::text::json)"
	return r.sourceLatencies(events, func(data string) {
		_, err := conn.Exec(r.ctx, insert, data)
		r.noteError(err)
	})
}

func (r *noisyRig) sourceLatencies(events int, publish func(data string)) ([]float64, error) {
	r.timedWebhooks.Store(1)
	pace := time.Tick(10 * time.Millisecond)
	for range events {
		<-pace
		publish(fmt.Sprintf(`{%s%d"}`, sentMark, time.Now().UnixNano()))
	}
	return r.takeLatencies(r.ctx, events)
}
