package httppost

import (
	"math/big"
	"regexp"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{
		"120", "9999999999", "-5", "soon", "+7", "Sat, 01 Jan 2000 01:00:00 GMT", "Saturday, 01-Jan-00 01:00:00 GMT",
		"Sat Jan  1 01:00:00 9999",
	} {
		f.Add(value)
	}
	digits := regexp.MustCompile(`^[0-9]+$`)
	f.Fuzz(func(t *testing.T, value string) {
		wait := parseRetryAfter(value, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
		if wait < 0 || wait > 24*time.Hour {
			t.Fatalf("%q gives %s", value, wait)
		}
		if !digits.MatchString(value) {
			return
		}
		seconds, _ := new(big.Int).SetString(value, 10)
		if seconds.Cmp(big.NewInt(86400)) < 0 {
			expect.Equal(t, wait, time.Duration(seconds.Int64())*time.Second)
		} else {
			expect.Equal(t, wait, 24*time.Hour)
		}
	})
}

func TestRetryAfterIsReadAsServersWriteIt(t *testing.T) {
	now := time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)
	cases := map[string]string{
		"1.5":                             "1.5s",
		".25":                             "250ms",
		"120.0":                           "2m0s",
		"30s":                             "30s",
		"30 Seconds":                      "30s",
		"7, 7":                            "7s",
		"1772618460":                      "1m0s",
		"Wed, 4 Mar 2026 10:01:00 GMT":    "1m0s",
		"Wed, 04 Mar 2026 10:01:00 UTC":   "1m0s",
		"Wed, 04 Mar 2026 07:01:00 -0300": "1m0s",
		"2026-03-04T10:01:00.000Z":        "1m0s",
		"9999999999":                      "24h0m0s",
		"-5":                              "0s",
		"soon":                            "0s",
		"NaN":                             "0s",
		"5m":                              "0s",
		"1772618399":                      "0s",
	}
	for value, want := range cases {
		t.Run(value, func(t *testing.T) {
			expect.Equal(t, value+" is "+parseRetryAfter(value, now).String(), value+" is "+want)
		})
	}
}
