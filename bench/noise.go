package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// neighbour describes a noisy neighbour: a way for an org to slow another org without exceeding any limit.
type neighbour struct {
	name        string
	quietSource source
	setup       setup
	prepare     func(*noisyEnvironment) noise
}

// noise generates load while the quiet org is measured. It must return when its context ends.
type noise func(context.Context)

// noExtraNoise does nothing. It is for a neighbour whose prepare function has already started the load in the server.
func noExtraNoise(context.Context) {}

var neighbours = []neighbour{
	{name: "previews", prepare: costlyPreviews},
	{name: "filters on outbox rows", quietSource: throughOutbox, prepare: slowFiltersOnOutbox},
	{name: "filters on queued messages", quietSource: throughQueue, prepare: slowFiltersOnQueue},
	{name: "slow transformations", prepare: slowTransformations},
	{name: "large feed pages", prepare: largeFeedPages},
	{name: "many types", prepare: manyTypes},
	{name: "a large event to hung receivers", prepare: largeEventToHungReceivers},
	{name: "40 of them, unordered", prepare: largeEventsToHungReceivers},
	{name: "deleting large events", prepare: deletingLargeEvents},
	{
		name:    "large events expiring",
		setup:   setup{flags: []string{"--retention=" + shortRetention.String()}},
		prepare: largeEventsExpiring,
	},
	{name: "bad outbox rows", quietSource: throughOutbox, prepare: badOutboxRows},
	{name: "huge outbox rows", quietSource: throughOutbox, prepare: hugeOutboxRows},
	{name: "open files", setup: setup{openFiles: 1024}, prepare: manyOpenFiles},
	{name: "a large recover", prepare: largeRecover},
}

const (
	shortRetention = 6 * time.Second
	// nearlyMaxData is just under the largest data that an event may have.
	nearlyMaxData = 1_040_000
)

func costlyPreviews(e *noisyEnvironment) noise {
	const filter = "data.l.exists(x, size(data.s) == -1)"
	e.publishMany(firstNoisyOrg, 20, `{"s":`+randomString(800_000)+`,"l":`+zeros(20_001)+`}`)
	return e.readRepeatedly("/v1/filter-preview?filter="+url.QueryEscape(filter), time.Second)
}

func slowFiltersOnOutbox(e *noisyEnvironment) noise {
	addSlowFilters(e)
	return func(context.Context) {
		e.insertInOutbox(`SELECT '2', 'a', json_build_object('s', repeat('ab', 1000 - 500 * (n % 2))), NULL
			FROM generate_series(1, 200) n`)
	}
}

func slowFiltersOnQueue(e *noisyEnvironment) noise {
	addSlowFilters(e)
	return func(context.Context) {
		for n := range 1000 {
			text := strings.Repeat("ab", 1000-500*(n%2))
			e.produce(`{"org":2,"type":"a","data":{"s":"` + text + `"}}`)
		}
	}
}

func addSlowFilters(e *noisyEnvironment) {
	const fields = `"filter":"data.s.matches(\"(a|b|ab)*a[ab]{200}c%d\")","events":["a"]`
	for i := range 100 {
		e.addPausedWebhook(fmt.Sprintf(fields, i))
	}
}

func slowTransformations(e *noisyEnvironment) noise {
	const fields = `"events":["a"],"transform":{"body":"[data.all(a, data.all(b, a + b < 1))]"}`
	for i := range 100 {
		e.addWebhook(noisyOrg(i), e.noisyURL(), fields)
	}
	return e.publishInTurn(100, zeros(1001))
}

func largeFeedPages(e *noisyEnvironment) noise {
	e.publishMany(firstNoisyOrg, 10, randomString(1_000_000))
	return e.readRepeatedly("/v1/webhook-events", time.Minute)
}

func manyTypes(e *noisyEnvironment) noise {
	for batch := range 20 {
		events := make([]string, 1000)
		for i := range events {
			events[i] = fmt.Sprintf(`{"type":"n.t%d_%d","data":1}`, batch, i)
		}
		e.call(firstNoisyOrg, "POST /v1/events/batch", `{"events":[`+strings.Join(events, ",")+`]}`)
	}
	return e.readRepeatedly("/v1/webhook-events?type=n.*", time.Minute)
}

func largeEventToHungReceivers(e *noisyEnvironment) noise {
	e.addHungWebhooks("strict")
	return e.publishInTurn(noisyOrgs, randomString(nearlyMaxData))
}

func largeEventsToHungReceivers(e *noisyEnvironment) noise {
	e.addHungWebhooks("none")
	return e.publishInTurn(40*noisyOrgs, randomString(nearlyMaxData))
}

func deletingLargeEvents(e *noisyEnvironment) noise {
	e.publishMany(firstNoisyOrg, 150, randomString(1_000_000))
	return func(context.Context) { e.call(firstNoisyOrg, "DELETE /v1/orgs/2", "") }
}

func largeEventsExpiring(e *noisyEnvironment) noise {
	firstExpiry := time.Now().Add(shortRetention)
	e.publishMany(firstNoisyOrg, 150, randomString(1_000_000))
	time.Sleep(time.Until(firstExpiry))
	return noExtraNoise
}

func badOutboxRows(e *noisyEnvironment) noise {
	e.insertInOutbox(`SELECT '2', 'not a type', '1', NULL FROM generate_series(1, 100000)`)
	return noExtraNoise
}

func hugeOutboxRows(e *noisyEnvironment) noise {
	e.insertInOutbox(`SELECT '2', 'a', '1', repeat('x', 50000000) FROM generate_series(1, 10)`)
	return noExtraNoise
}

// manyOpenFiles uses up the server's outgoing sockets, and then its incoming ones.
func manyOpenFiles(e *noisyEnvironment) noise {
	e.addHungWebhooks("none")
	publish := e.publishInTurn(20*noisyOrgs, randomString(10))
	address := strings.TrimPrefix(e.url, "http://")

	return func(ctx context.Context) {
		publish(ctx)
		for range 2000 {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err == nil { // Ignore an error, because the purpose is to exhaust the server's sockets.
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			time.Sleep(time.Millisecond)
		}
	}
}

func largeRecover(e *noisyEnvironment) noise {
	e.recordError(e.publish(e.ctx, load{events: 20_000, skip: 1, orgs: 1, batch: 100}))
	paths := []string{e.addPausedWebhook(`"events":["*"]`), e.addPausedWebhook(`"events":["*"]`)}

	return func(context.Context) {
		for _, path := range paths {
			e.call(firstNoisyOrg, "POST "+path+"/recover", `{"since":"2020-01-01T00:00:00Z","include_missed":true}`)
		}
	}
}

// randomString returns a JSON string whose text does not compress.
func randomString(length int) string {
	random := make([]byte, length)
	rand.Read(random)
	return `"` + base64.RawURLEncoding.EncodeToString(random)[:length] + `"`
}

// zeros returns a JSON list of count zeros.
func zeros(count int) string {
	return "[" + strings.Repeat("0,", count-1) + "0]"
}
