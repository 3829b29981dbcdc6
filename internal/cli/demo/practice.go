package demo

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"github.com/arauto-webhooks/arauto/signature"
)

const practicePage = `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>Practice receiver</title>
<main><h1>Practice receiver</h1><p>%s</p>
<form method="post" action="/secret">
<label>Signing secret <input name="secret" size="60" required></label> <button>Save</button>
</form></main>`

// practiceReceiver plays the server of a customer that the user creates in the console. The user enters the
// webhook's secret on its page, and it then verifies the deliveries that it gets.
type practiceReceiver struct {
	secret atomic.Pointer[string]
}

func startPracticeReceiver() *httptest.Server {
	practice := new(practiceReceiver)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", practice.showPage)
	mux.HandleFunc("POST /secret", practice.saveSecret)
	mux.HandleFunc("POST /{$}", practice.receive)
	return httptest.NewServer(mux)
}

func (*practiceReceiver) showPage(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintf(w, practicePage, "This stands for your customer's server. Give it the webhook's secret.")
}

func (p *practiceReceiver) saveSecret(w http.ResponseWriter, request *http.Request) {
	secret := strings.TrimSpace(request.PostFormValue("secret"))
	p.secret.Store(&secret)
	_, _ = fmt.Fprintf(w, practicePage, "Saved. Go back to the console, and send a test or publish an event.")
}

func (p *practiceReceiver) receive(w http.ResponseWriter, request *http.Request) {
	if err := p.verify(request); err != nil {
		http.Error(w, "Not verified: "+err.Error(), http.StatusUnauthorized)
		return
	}
	_, _ = io.WriteString(w, "The signature is verified.")
}

func (p *practiceReceiver) verify(request *http.Request) error {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	secret := p.secret.Load()
	if secret == nil {
		return errors.New("it has no secret yet; open its URL in a browser to give it one")
	}
	return signature.VerifyStandard(request.Header, body, time.Now(), *secret)
}
