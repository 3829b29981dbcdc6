package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const outcomeCookie = "arauto_outcome"

// outcome is what came of a form. It rides in a cookie to the page that follows, which shows it once,
// so that a reload neither posts again nor shows a secret again, on whichever node.
type outcome struct {
	Page string
	// Done names the message console.done.NAME, which may take Count and be followed by At.
	Done  string    `json:",omitzero"`
	Count int       `json:",omitzero"`
	At    time.Time `json:",omitzero"`
	// Secret is a signing secret, a key or a portal link.
	Secret string      `json:",omitzero"`
	Test   *testResult `json:",omitzero"`
}

// testResult is as much of an attempt as surely fits in a cookie.
type testResult struct {
	StatusCode    int
	Duration      time.Duration
	Error, Answer []byte
}

// Attempt returns it as the pages show one.
func (r *testResult) Attempt() *hook.Attempt {
	return &hook.Attempt{StatusCode: r.StatusCode, Duration: r.Duration, Error: strings.ToValidUTF8(string(r.Error), ""), ResponseBody: r.Answer}
}

func (v *visit) signed(text string) string {
	mac := hmac.New(sha256.New, []byte(v.token))
	mac.Write([]byte(text))
	return text + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// conclude ends a change by going to a page that says what came of it.
func (v *visit) conclude(to string, result outcome) error {
	result.Page, _, _ = strings.Cut(to, "?")
	text, err := json.Marshal(result)
	if err != nil {
		return err
	}
	v.setCookie(v.root, outcomeCookie, v.signed(base64.RawURLEncoding.EncodeToString(text)), 0) // which keeps it off the disk
	return v.redirect(to)
}

// done is [visit.conclude] for a change that may have failed, and has only a message to show.
func (v *visit) done(err error, to, what string) error {
	if err != nil {
		return err
	}
	return v.conclude(to, outcome{Done: what})
}

// takeOutcome returns the one that is meant for this page, if any.
func (v *visit) takeOutcome() (result outcome) {
	cookie := v.cookie(outcomeCookie)
	encoded, _, _ := strings.Cut(cookie, ".")
	text, _ := base64.RawURLEncoding.DecodeString(encoded)
	if v.isRefresh() || !hmac.Equal([]byte(cookie), []byte(v.signed(encoded))) || json.Unmarshal(text, &result) != nil || result.Page != v.here() {
		return outcome{}
	}
	v.setCookie(v.root, outcomeCookie, "", -time.Second)
	return result
}
