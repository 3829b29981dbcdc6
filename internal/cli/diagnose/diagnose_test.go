package diagnose_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/cli/diagnose"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/signature"
)

func TestTheHintNamesTheMistakeInSavingADelivery(t *testing.T) {
	const (
		secret = "whsec_c2FtcGxlIHNlY3JldCwgbm90IGZvciB1c2Ug"
		body   = `{"type":"a"}`
	)
	sentAt := time.Unix(1791194400, 0)
	header := http.Header{}
	header.Set("X-KB-Signature", signature.SignTimestamped([]byte(body), sentAt, secret))

	tests := []struct {
		name     string
		body     string
		secret   string
		age      time.Duration
		wantHint string
	}{
		{name: "a newline was added", body: body + "\r\n", secret: secret, wantHint: "trailing newline was added"},
		{name: "a byte order mark was added", body: "\ufeff" + body, secret: secret, wantHint: "byte order mark"},
		{name: "the JSON was indented", body: `{ "type": "a" }`, secret: secret, wantHint: "reformatted"},
		{name: "the secret has no prefix", body: body, secret: secret[len("whsec_"):], wantHint: "lost its whsec_"},
		{name: "the secret is another one", body: body, secret: "whsec_b3RoZXI=", wantHint: "not this webhook's"},
		{name: "the delivery is old", body: body, secret: secret, age: time.Hour, wantHint: "--at 1791194400"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			findings := diagnose.Delivery(header, []byte(test.body), []string{test.secret}, sentAt.Add(test.age))

			expect.Equal(t, len(findings), 1)
			expect.Equal(t, findings[0].IsFailure(), true)
			expect.Contains(t, findings[0].Hint, test.wantHint)
		})
	}
}

func TestHeadersAreReadAsPeopleSaveThem(t *testing.T) {
	want := http.Header{"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"17"}}
	for name, text := range map[string]string{
		"lines":                 "webhook-id: evt_1\r\nWEBHOOK-TIMESTAMP:17\r\n",
		"the output of curl -v": "> POST / HTTP/1.1\n> Webhook-Id: evt_1\n> Webhook-Timestamp: 17\n>\n",
		"JSON with a number":    `{"webhook-id":"evt_1","webhook-timestamp":17}`,
		"JSON with lists":       `{"webhook-id":["evt_1"],"webhook-timestamp":["17"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			header, err := diagnose.ParseHeaders([]byte(text))
			expect.NoError(t, err)
			expect.Equal(t, header, want)
		})
	}
}
