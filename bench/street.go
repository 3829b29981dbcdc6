package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
)

// street is a rig with noisy orgs, from 2 to 6. It keeps its first error, so that a scenario reads as a list of steps.
type street struct {
	*rig
	ctx            context.Context
	applicationURL string
	producer       *kgo.Client
	closers        []func()

	mu      sync.Mutex
	failure error
}

func (s *street) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = cmp.Or(s.failure, err)
}

func (s *street) close() {
	for _, closer := range s.closers {
		closer()
	}
}

// noise is text that does not compress.
func noise(length int) string {
	random := make([]byte, length)
	rand.Read(random)
	return base64.RawURLEncoding.EncodeToString(random)[:length]
}

func (s *street) request(ctx context.Context, key string, org int, route, body string, answer io.Writer) error {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + key}, "Arauto-Org": {strconv.Itoa(org)}}
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(answer, response.Body); err != nil || response.StatusCode/100 == 2 {
		return err
	}
	return fmt.Errorf("%.80s: %s", route, response.Status)
}

// call makes a request as the operator, and returns the answer's id and key.
func (s *street) call(org int, route, body string) (made struct {
	ID  json.RawMessage
	Key string
}) {
	var answer bytes.Buffer
	s.fail(s.request(s.ctx, operatorKey, org, route, body, &answer))
	_ = json.Unmarshal(answer.Bytes(), &made) // not every answer has them
	return made
}

func (s *street) webhook(org int, url, fields string, paused bool) (path string) {
	path = "/v1/webhooks/" + strings.Trim(string(s.call(org, "POST /v1/webhooks", `{"url":"`+url+`",`+fields+`}`).ID), `"`)
	if paused {
		s.call(org, "POST "+path+"/pause", "")
	}
	return path
}

func (s *street) filterSlowly() {
	for i := range 100 {
		s.webhook(2, s.receivers.URL+"/2", fmt.Sprintf(`"filter":"data.s.matches(\"(a|b|ab)*a[ab]{200}c%d\")","events":["a"]`, i), true)
	}
}

func (s *street) publishMany(org, count int, data string) {
	for range count {
		s.call(org, "POST /v1/events", `{"type":"a","data":`+data+`}`)
	}
}

// repeatedly has several callers of org 2, with an ordinary key, read a path again and again, and hang up when their patience ends.
func (s *street) repeatedly(callers int, patience time.Duration, path string) func(context.Context) {
	key := s.call(2, "POST /v1/keys", `{"name":"k","role":"admin","scopes":["events:read"]}`).Key
	return func(ctx context.Context) {
		var reading sync.WaitGroup
		defer reading.Wait()
		for range callers {
			reading.Go(func() {
				for ctx.Err() == nil {
					waiting, hangUp := context.WithTimeout(ctx, patience)
					if err := s.request(waiting, key, 2, "GET "+path, "", io.Discard); waiting.Err() == nil {
						s.fail(err)
					}
					hangUp()
				}
			})
		}
	}
}

// hanging gives some orgs 100 webhooks each whose receiver never answers, and returns what publishes to them.
func (s *street) hanging(orgs int, ordering string, events, size int) func(context.Context) {
	release := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-release
	}))
	s.closers = append(s.closers, func() { close(release); silent.CloseClientConnections(); _ = silent.Listener.Close() })
	for org := 2; org < 2+orgs; org++ {
		for range 100 {
			s.webhook(org, silent.URL, `"events":["*"],"ordering":"`+ordering+`"`, false)
		}
	}
	data := `"` + noise(size) + `"`
	return func(ctx context.Context) {
		for i := 0; i < orgs*events && ctx.Err() == nil; i++ {
			s.publishMany(2+i%orgs, 1, data)
		}
	}
}

func (s *street) execute(statement string) {
	conn, err := pgx.Connect(s.ctx, s.applicationURL)
	if err == nil {
		_, err = conn.Exec(s.ctx, statement)
		err = errors.Join(err, conn.Close(s.ctx))
	}
	s.fail(err)
}

func (s *street) inserting(rows string) func(context.Context) {
	return func(context.Context) { s.execute("INSERT INTO arauto_outbox (org, type, data, object_id) " + rows) }
}

// outboxLatencies is pacedLatencies for a quiet org that publishes through the outbox.
func (s *street) outboxLatencies(events int) ([]float64, error) {
	conn, err := pgx.Connect(s.ctx, s.applicationURL)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(s.ctx) }()
	return s.sourceLatencies(events, func(data string) {
		_, err := conn.Exec(s.ctx, "INSERT INTO arauto_outbox (org, type, data) VALUES ('1', 'order.paid', $1::text::json)", data)
		s.fail(err)
	})
}

func (s *street) produce(message string) {
	s.producer.Produce(s.ctx, kgo.StringRecord(message), func(_ *kgo.Record, err error) { s.fail(err) })
}

// queueLatencies is pacedLatencies for a quiet org that publishes through the queue.
func (s *street) queueLatencies(events int) ([]float64, error) {
	return s.sourceLatencies(events, func(data string) { s.produce(`{"org":1,"type":"order.paid","data":` + data + `}`) })
}

func (s *street) sourceLatencies(events int, publish func(data string)) ([]float64, error) {
	s.timed.Store(1)
	pace := time.Tick(10 * time.Millisecond)
	for range events {
		<-pace
		publish(fmt.Sprintf(`{%s%d"}`, sentMark, time.Now().UnixNano()))
	}
	return s.takeLatencies(s.ctx, events)
}
