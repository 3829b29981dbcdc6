package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	publishers = 64
	objects    = 100

	objectMark, sentMark = `"object":{"type":"order","id":"`, `"sent":"`
	dataHead, dataTail   = `{"order":1042,"status":"paid","total":"59.90","tags":["a","b"],` + sentMark, `"}`
)

// filling makes an event's data 1 KiB, with the 19 digits of the time that it was sent.
var filling = `","note":"` + strings.Repeat("x", 1024-len(dataHead)-19-len(`","note":"`)-len(dataTail))

// variedFillings come to 1 KiB too, as an order's lines: the same names, with random values.
var variedFillings = sync.OnceValue(func() []string {
	random, fillings := rand.New(rand.NewPCG(1, 2)), make([]string, 10_000)
	for i := range fillings {
		lines := make([]string, 7)
		for j := range lines {
			lines[j] = fmt.Sprintf(`{"line":"ln_%016x","product":"%08x","count":%d,"price_cents":%d,"unit":"each","state":"reserved","since":%d}`,
				random.Uint64(), random.Uint32(), 10+random.IntN(20), 10_000+random.IntN(90_000), 1_800_000_000+random.IntN(1e7))
		}
		fillings[i] = `","lines":[` + strings.Join(lines, ",") + "]"
	}
	return fillings
})

// load is events that go to some orgs in turn.
type load struct {
	events int
	// skip is how many orgs, from the first, get none.
	skip, orgs int
	// batch is how many go in a request to /v1/events/batch; 0 sends each alone.
	batch int
	// perSecond paces the events. Without it they go as fast as they are taken.
	perSecond int
	// rare gives them a type that no webhook subscribes to.
	rare bool
	// keyed gives each request an Idempotency-Key, and each event data of its own.
	keyed bool
	// asMessages sends them in Svix's style.
	asMessages bool
}

// orgOf has each batch start at another org.
func (l *load) orgOf(event int) string {
	if l.batch > 0 {
		event += event / l.batch
	}
	return strconv.Itoa(l.skip + event%l.orgs + 1)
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
	body = strconv.AppendInt(append(body, objectMark...), int64(event%objects), 10)
	return l.appendData(append(body, `"},"data":`...), event)
}

// appendData also closes the event.
func (l *load) appendData(body []byte, event int) []byte {
	body = strconv.AppendInt(append(body, dataHead...), time.Now().UnixNano(), 10)
	if l.keyed {
		return append(append(body, variedFillings()[event%len(variedFillings())]...), "}}"...)
	}
	return append(append(body, filling...), dataTail+"}"...)
}

// publish returns how many events were acknowledged: all of them, unless stop is set first.
func (r *rig) publish(ctx context.Context, l load, stop *atomic.Bool) (int, error) {
	var taken, acknowledged atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	began, step := time.Now(), max(1, l.batch)
	for range publishers {
		group.Go(func() error {
			for stop == nil || !stop.Load() {
				first := int(taken.Add(int64(step))) - step
				if first >= l.events {
					break
				}
				if l.perSecond > 0 {
					time.Sleep(time.Until(began.Add(time.Duration(first) * time.Second / time.Duration(l.perSecond))))
				}
				count := min(step, l.events-first)
				if err := r.post(ctx, &l, first, count); err != nil {
					return err
				}
				acknowledged.Add(int64(count))
			}
			return nil
		})
	}
	err := group.Wait()
	return int(acknowledged.Load()), err
}

func (r *rig) post(ctx context.Context, l *load, first, count int) error {
	path, body := "/v1/events", make([]byte, 0, 1200*count)
	switch {
	case l.asMessages:
		path, body = "/api/v1/app/"+(&hook.Org{ID: int64(first%l.orgs + 1)}).AppID()+"/msg?with_content=false", l.appendData(append(body, `{"eventType":"order.paid","payload":`...), first)
	case l.batch == 0:
		body = l.appendEvent(body, first)
	default:
		path, body = "/v1/events/batch", append(body, `{"events":[`...)
		for i := range count {
			body = append(l.appendEvent(body, first+i), ',')
		}
		body = append(body[:len(body)-1], "]}"...)
	}
	node := r.url
	if len(r.urls) > 0 {
		node = r.urls[rand.IntN(len(r.urls))]
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, node+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + operatorKey}, "Content-Type": {"application/json"}, "Arauto-Org": {l.orgOf(first)}}
	if l.asMessages {
		delete(request.Header, "Arauto-Org")
	}
	if l.keyed {
		request.Header["Idempotency-Key"] = []string{strconv.FormatUint(rand.Uint64(), 36) + strconv.FormatUint(rand.Uint64(), 36)}
	}
	response, err := r.transport.RoundTrip(request)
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

// rate returns deliveries a second, from the first publish to the last delivery.
func (r *rig) rate(ctx context.Context, l load) (float64, error) {
	before, began, deliveries := int(r.arrived.Load()), time.Now(), l.events*max(1, r.setup.perOrg)
	if _, err := r.publish(ctx, l, nil); err != nil {
		return 0, err
	}
	err := r.await(ctx, before+deliveries)
	return float64(deliveries) / time.Since(began).Seconds(), err
}

// pacedLatencies publishes 100 events a second to the first orgs, and returns how long each took to arrive.
func (r *rig) pacedLatencies(ctx context.Context, orgs, events int) ([]float64, error) {
	r.timed.Store(int64(orgs))
	if _, err := r.publish(ctx, load{events: events, orgs: orgs, perSecond: 100, keyed: true}, nil); err != nil {
		return nil, err
	}
	return r.takeLatencies(ctx, events)
}
