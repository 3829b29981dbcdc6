package hook_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestPatterns(t *testing.T) {
	const types = "card card.verified card.note.added cardboard.cut card/added card:note.added"
	for pattern, want := range map[hook.Pattern]string{
		"*":            types,
		"card":         "card",
		"card.*":       "card.verified card.note.added",
		"card.note.*":  "card.note.added",
		"card/*":       "card/added",
		"*.cut":        "cardboard.cut",
		"*.added":      "",
		"card.*.added": "card.note.added",
		"*:*":          "card:note.added",
	} {
		t.Run(string(pattern), func(t *testing.T) {
			matched := slices.DeleteFunc(strings.Fields(types), func(eventType string) bool {
				return !pattern.Match(eventType)
			})
			expect.Equal(t, strings.Join(matched, " "), want)
		})
	}
}

func TestMalformedPatternsAreRejected(t *testing.T) {
	for _, text := range []string{"", ".*", "card*", "a/", "a:/b", "a..b", "a b", "é", "**"} {
		t.Run(text, func(t *testing.T) {
			_, err := hook.ParsePatterns("events", []string{"ok", text})
			expect.Error(t, err, "events[1]")
		})
	}
}

func TestCompactJSONAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var value func(depth int) string
	value = func(depth int) string {
		space := func() string { return pick("", " ", "\r\n", "\t ") }
		text := func() string { return `"` + pick("", " ", `\"`, `\\`, "[{", `\u0000`) + pick("", ` \\`, "é") + `"` }
		if depth == 0 {
			return space() + pick(text(), "1.10", "null", "[ ]") + space()
		}
		return space() + pick("["+value(depth-1)+","+value(depth-1)+"]", "{"+space()+text()+":"+value(depth-1)+"}") +
			space()
	}
	for range 1000 {
		published := value(random.IntN(5))
		var want bytes.Buffer
		expect.NoError(t, json.Compact(&want, []byte(published)))
		got, err := hook.CompactJSON("data", []byte(published))
		expect.NoError(t, err)
		expect.Equal(t, string(got), want.String())
	}
}

func TestMaskURL(t *testing.T) {
	cases := []struct{ name, url, want string }{
		{"a password with an @", "https://user:p@ss@host/a@b", "https://***@host/a@b"},
		{"a token as the user", "https://token@host", "https://***@host"},
		{"an @ in the query", "https://host?mail=a@b", "https://host?mail=a@b"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expect.Equal(t, hook.MaskURL(c.url), c.want)
		})
	}
}

func TestEachEarlierSecretKeepsItsOwnExpiry(t *testing.T) {
	now := time.Now()
	secrets, err := hook.Secrets{{Text: "a"}}.Rotate("b", 10*time.Hour, now)
	expect.NoError(t, err)
	secrets, err = secrets.Rotate("c", time.Hour, now)
	expect.NoError(t, err)
	for after, want := range map[time.Duration]string{0: "cba", time.Hour: "ca", 10 * time.Hour: "c"} {
		var valid []string
		for _, secret := range secrets.ValidAt(now.Add(after)) {
			valid = append(valid, secret.Text)
		}
		expect.Equal(t, strings.Join(valid, ""), want)
	}
}

func TestASuccessResetsBothCounts(t *testing.T) {
	policy := &hook.Policy{PauseAfterFailures: 10, PauseAfterExhausted: 3}
	queue := &hook.Queue{Status: hook.Enabled, Traffic: hook.Traffic{Pending: 100}}
	for _, status := range []int{500, 429, 200, 500, 500} {
		outcome := hook.Outcome{
			Attempt: hook.Attempt{Number: 1, StatusCode: status, StartedAt: time.Now()},
			Policy:  policy,
		}
		outcome.Apply(queue, &hook.Delivery{Status: hook.Pending})
	}
	expect.Equal(t, fmt.Sprint(queue.Status, " ", queue.Failures, queue.Exhaustions, queue.Pending), "enabled 2 2 95")
}

func TestTheIDOfAnEventWithAUIDNeverChanges(t *testing.T) {
	// This is msg_ and the start of the SHA-256 of "7 order-1", in base32hex.
	expect.Equal(t, hook.EventIDForUID(7, "order-1"), "msg_4TFD64EKA193L4IDHOJIAI5BTT6")
}
