package signature_test

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/signature"
)

const other = "whsec_YW5vdGhlciBzZWNyZXQgZm9yIHRlc3Rz"

var sentAt = time.Unix(1791194400, 0)

// vector returns a line of the manual's test vectors, which another HMAC than Go's made.
func vector(t testing.TB, name string) string {
	manual, err := os.ReadFile("../docs/receiving/README.md")
	expect.NoError(t, err)
	return string(regexp.MustCompile(`(?m)^` + name + `  +(.*)$`).FindSubmatch(manual)[1])
}

func standardHeader(signatures string) http.Header {
	return http.Header{"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"1791194400"}, "Webhook-Signature": {signatures}}
}

func TestTheManualsVectors(t *testing.T) {
	secret, body, signed := vector(t, "secret"), []byte(vector(t, "body")), http.Header{}
	expect.NoError(t, signature.SignStandard(signed, "evt_1", body, sentAt, secret))
	expect.Equal(t, signed, standardHeader(vector(t, "standard")))
	expect.Equal(t, signature.SignTimestamped(body, sentAt, secret), vector(t, "timestamped"))
	expect.Equal(t, signature.SignBody(body, secret), vector(t, "body-only"))
}

func TestEachFormatRejectsWhatItShould(t *testing.T) {
	secret, body := vector(t, "secret"), []byte(vector(t, "body"))
	for format, verify := range map[string]func([]byte, time.Time, ...string) error{
		"standard": func(body []byte, now time.Time, secrets ...string) error {
			return signature.VerifyStandard(standardHeader("v1a,AAAA v1,AAAA "+vector(t, "standard")), body, now, secrets...)
		},
		"timestamped": func(body []byte, now time.Time, secrets ...string) error {
			return signature.VerifyTimestamped("v0=zz, v1=00, "+vector(t, "timestamped"), body, now, secrets...)
		},
		"body-only": func(body []byte, _ time.Time, secrets ...string) error {
			return signature.VerifyBody("sha256="+strings.ToUpper(vector(t, "body-only")), body, secrets...)
		},
	} {
		outOfTime := signature.ErrTimestamp
		if format == "body-only" {
			outOfTime = nil
		}
		const limit = 5 * time.Minute
		tests := []struct {
			name string
			got  error
			want error
		}{
			{"the last of several secrets", verify(body, sentAt.Add(limit), other, "not base64!", secret), nil},
			{"as early as allowed", verify(body, sentAt.Add(-limit), secret), nil},
			{"too late", verify(body, sentAt.Add(limit+time.Second), secret), outOfTime},
			{"too early", verify(body, sentAt.Add(-limit-time.Second), secret), outOfTime},
			{"a changed body", verify(append(slices.Clone(body), '\n'), sentAt, secret), signature.ErrMismatch},
			{"another secret, too late", verify(body, sentAt.Add(time.Hour), other), signature.ErrMismatch},
			{"no secret", verify(body, sentAt), signature.ErrSecret},
			{"an empty secret", verify(body, sentAt, ""), signature.ErrSecret},
		}
		for _, test := range tests {
			if !errors.Is(test.got, test.want) {
				t.Errorf("%s, %s: got %v, want %v", format, test.name, test.got, test.want)
			}
		}
	}
}

func TestTheOfficialLibraryAgreesBothWays(t *testing.T) {
	official, err := standardwebhooks.NewWebhook(other)
	expect.NoError(t, err)
	body, header := []byte("{}"), http.Header{}
	expect.NoError(t, signature.SignStandard(header, "id", body, time.Now(), vector(t, "secret"), other))
	expect.NoError(t, official.Verify(body, header))
	theirs, err := official.Sign("evt_1", sentAt, body)
	expect.NoError(t, err)
	expect.NoError(t, signature.VerifyStandard(standardHeader(theirs), body, sentAt, other))
}

func FuzzAnyHeaderGetsATypedError(f *testing.F) {
	for _, seed := range []string{"", "v1,", "v1,====", "t=,v1=", "t=-1,v1=00", "t=99999999999999999999,v1=00", "sha256=", ",,, ,", "\x00\xff"} {
		f.Add(seed, seed)
		f.Add(seed, "1791194400")
	}
	f.Fuzz(func(t *testing.T, value, timestamp string) {
		header := standardHeader(value)
		header.Set("Webhook-Timestamp", timestamp)
		for _, err := range []error{
			signature.VerifyStandard(header, nil, sentAt, other), signature.VerifyTimestamped(value, nil, sentAt, other), signature.VerifyBody(value, nil, other),
		} {
			if !errors.Is(err, signature.ErrMissing) && !errors.Is(err, signature.ErrMalformed) && !errors.Is(err, signature.ErrMismatch) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAPastedSecretVerifiesAsTheCleanOne(t *testing.T) {
	const clean = "whsec_c2FtcGxlIHNlY3JldCwgbm90"
	header, body, now := http.Header{}, []byte("{}"), time.Now()
	expect.NoError(t, signature.SignStandard(header, "id", body, now, clean))
	for _, pasted := range []string{clean + " ", clean + "\n", "\ufeff" + clean, clean + "\u200b\u00a0", `"` + clean + `",`} {
		expect.NoError(t, signature.VerifyStandard(header, body, now, pasted))
		expect.NoError(t, signature.VerifyTimestamped(signature.SignTimestamped(body, now, clean), body, now, pasted))
		expect.NoError(t, signature.VerifyBody(signature.SignBody(body, clean), body, pasted))
		expect.NoError(t, signature.VerifyBody(signature.SignBody(body, pasted), body, pasted))
	}
	for _, nothing := range []string{" ", `""`} {
		expect.Error(t, signature.VerifyBody(signature.SignBody(body, nothing), body, nothing), "unusable secret")
	}
}
