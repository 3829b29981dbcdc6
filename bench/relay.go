package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/arauto-webhooks/arauto/client"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/signature"
)

// relay is the baseline: plain net/http that parses each event, signs it twice and
// POSTs it in order, with the same body and headers as Arauto. It checks no key,
// retries nothing, and stores nothing unless it has a journal.
type relay struct {
	transport *http.Transport
	journal   *journal

	mu    sync.RWMutex
	lanes map[string]chan *envelope // by org
}

type envelope struct {
	ID         string          `json:"id"`
	Type       string          `json:"type"`
	CreatedAt  string          `json:"created_at"`
	OrgID      int64           `json:"org_id"`
	APIVersion string          `json:"api_version"`
	Sequence   int64           `json:"sequence"`
	Object     *client.Object  `json:"object"`
	Payload    string          `json:"payload"`
	Data       json.RawMessage `json:"data"`
	Test       bool            `json:"test"`
}

func serveRelay(ctx context.Context) {
	r := &relay{
		transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
		lanes:     map[string]chan *envelope{},
	}
	if path := os.Getenv(journalVariable); path != "" {
		r.journal = startJournal(path)
	}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/orgs", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	mux.HandleFunc("POST /v1/webhooks", r.register)
	mux.HandleFunc("POST /v1/events", r.publish)

	server := httptest.NewServer(mux)
	defer server.Close()
	fmt.Println("The relay is listening on", server.URL)
	<-ctx.Done()
}

func (r *relay) register(w http.ResponseWriter, request *http.Request) {
	var webhook client.NewWebhook
	if err := json.NewDecoder(request.Body).Decode(&webhook); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	lane := make(chan *envelope, 1024)
	r.mu.Lock()
	r.lanes[request.Header.Get("Arauto-Org")] = lane
	r.mu.Unlock()
	go r.deliverAll(webhook.URL, lane)
	_, _ = io.WriteString(w, "{}")
}

func (r *relay) publish(w http.ResponseWriter, request *http.Request) {
	event := &envelope{
		ID:         hook.NewEventID(),
		CreatedAt:  time.Now().UTC().Format(time.RFC3339),
		APIVersion: "1.0.0",
		Payload:    "full",
	}
	if err := json.NewDecoder(request.Body).Decode(event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	r.mu.RLock()
	lane := r.lanes[request.Header.Get("Arauto-Org")]
	r.mu.RUnlock()
	r.journal.write(event.Data)
	lane <- event

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusAccepted)
	_, _ = io.WriteString(w, `{"id":"`+event.ID+`"}`)
}

func (r *relay) deliverAll(url string, lane <-chan *envelope) {
	secret := hook.NewSecretText()
	var sequence int64
	for event := range lane {
		sequence++
		event.Sequence = sequence
		if err := r.deliver(url, secret, event); err != nil {
			log.Print("relay: ", err)
		}
		r.journal.write([]byte(event.ID))
	}
}

func (r *relay) deliver(url, secret string, event *envelope) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}

	now := time.Now()
	sequence := strconv.FormatInt(event.Sequence, 10)
	request.Header = http.Header{
		"Content-Type":   {"application/json"},
		"X-KB-Signature": {signature.SignTimestamped(body, now, secret)},
		"X-KB-Event-Id":  {event.ID},
		"X-KB-Event":     {event.Type},
		"X-KB-Delivery":  {sequence},
		"X-KB-Attempt":   {"1"},
		"X-KB-Sequence":  {sequence},
	}
	if err := signature.SignStandard(request.Header, event.ID, body, now, secret); err != nil {
		return err
	}

	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}
