package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/internal/format/svixcompat"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Request bodies are built by concatenation, because encoding JSON would take CPU time from the server.
const (
	// objects is how many different objects the events are about.
	objects = 100

	// The sink searches request bodies for these markers. The object's id follows objectMark, and the publish time
	// follows sentFieldPrefix.
	objectMark      = `"object":{"type":"order","id":"`
	sentFieldPrefix = `"sent":"`

	// An event's data is dataHead, the publish time, and a filling that pads the data to about dataBytes.
	dataHead   = `{"order":1042,"status":"paid","total":"59.90","tags":["a","b"],` + sentFieldPrefix
	timeDigits = 19
	dataBytes  = 1024
)

// plainFilling completes an event's data with text that compresses well.
var plainFilling = func() string {
	const opening, closing = `","note":"`, `"}`
	padding := dataBytes - len(dataHead) - timeDigits - len(opening) - len(closing)
	return opening + strings.Repeat("x", padding) + closing
}()

// variedFillings returns fillings of about the same size as plainFilling, but less compressible. Each is a list of
// order lines with the same field names and random values.
var variedFillings = sync.OnceValue(func() []string {
	const line = `{"line":"ln_%016x","product":"%08x","count":%d,"price_cents":%d,` +
		`"unit":"each","state":"reserved","since":%d}`
	random := rand.New(rand.NewPCG(1, 2))
	fillings := make([]string, 10_000)
	for i := range fillings {
		lines := make([]string, 7)
		for j := range lines {
			lines[j] = fmt.Sprintf(line, random.Uint64(), random.Uint32(),
				10+random.IntN(20), 10_000+random.IntN(90_000), 1_800_000_000+random.IntN(1e7))
		}
		fillings[i] = `","lines":[` + strings.Join(lines, ",") + "]}"
	}
	return fillings
})

// load describes the events to publish. They are distributed over the orgs in round-robin order.
type load struct {
	events int
	// orgs is the number of orgs that get events. Their ids start at skip+1.
	orgs int
	skip int
	// batch is how many events go in a request to /v1/events/batch. Zero sends each event alone.
	batch int
	// perSecond is the publish rate. Zero publishes as fast as the server accepts events.
	perSecond int
	// rare gives the events a type that no webhook subscribes to.
	rare bool
	// keyed gives each request an Idempotency-Key, and each event different data.
	keyed bool
	// asMessages sends the events in Svix's style.
	asMessages bool
}

// orgOf returns the org of the event with a given number. Each batch starts at a different org.
func (l *load) orgOf(event int) string {
	if l.batch > 0 {
		event += event / l.batch
	}
	return strconv.Itoa(l.skip + event%l.orgs + 1)
}

// request returns the path and the body of a request that publishes count events, starting with event number first.
func (l *load) request(first, count int) (path string, body []byte) {
	const roomPerEvent = 1200
	body = make([]byte, 0, roomPerEvent*count)

	if l.asMessages {
		org := hook.Org{ID: int64(first%l.orgs + 1)}
		body = append(body, `{"eventType":"order.paid","payload":`...)
		body = l.appendData(body, first)
		return "/api/v1/app/" + svixcompat.AppID(&org) + "/msg?with_content=false", append(body, '}')
	}
	if l.batch == 0 {
		return "/v1/events", l.appendEvent(body, first)
	}

	body = append(body, `{"events":[`...)
	for i := range count {
		if i > 0 {
			body = append(body, ',')
		}
		body = l.appendEvent(body, first+i)
	}
	return "/v1/events/batch", append(body, "]}"...)
}

func (l *load) appendEvent(body []byte, event int) []byte {
	body = append(body, '{')
	if l.batch > 0 {
		body = append(body, `"org":"`+l.orgOf(event)+`",`...)
	}
	if l.rare {
		body = append(body, `"type":"refund.made",`...)
	} else {
		body = append(body, `"type":"order.paid",`...)
	}
	body = append(body, objectMark...)
	body = strconv.AppendInt(body, int64(event%objects), 10)
	body = append(body, `"},"data":`...)
	body = l.appendData(body, event)
	return append(body, '}')
}

func (l *load) appendData(body []byte, event int) []byte {
	body = append(body, dataHead...)
	body = strconv.AppendInt(body, time.Now().UnixNano(), 10)
	if !l.keyed {
		return append(body, plainFilling...)
	}
	fillings := variedFillings()
	return append(body, fillings[event%len(fillings)]...)
}
