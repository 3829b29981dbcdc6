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

const practicePage = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Practice receiver</title>
<main><h1>Practice receiver</h1><p>%s</p>
<form method="post" action="/secret"><label>Signing secret <input name="secret" size="60" required></label> <button>Save</button></form></main>`

// startPractice plays the server of a customer that the user makes: it is given a secret on its page, and then verifies what it is sent.
func startPractice() *httptest.Server {
	var secret atomic.Pointer[string]
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, practicePage, "This stands for your customer's server. Give it the webhook's secret.")
	})
	mux.HandleFunc("POST /secret", func(w http.ResponseWriter, request *http.Request) {
		secret.Store(new(strings.TrimSpace(request.PostFormValue("secret"))))
		_, _ = fmt.Fprintf(w, practicePage, "Saved. Go back to the console, and send a test or publish an event.")
	})
	mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if secret.Load() == nil {
			err = errors.New("it has no secret yet; open its URL in a browser to give it one")
		}
		if err == nil {
			err = signature.VerifyStandard(request.Header, body, time.Now(), *secret.Load())
		}
		if err != nil {
			http.Error(w, "Not verified: "+err.Error(), http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, "The signature is verified.")
	})
	return httptest.NewServer(mux)
}
