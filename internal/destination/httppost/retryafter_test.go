package httppost

import (
	"math/big"
	"regexp"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{"120", "9999999999", "-5", "soon", "+7", "Sat, 01 Jan 2000 01:00:00 GMT", "Saturday, 01-Jan-00 01:00:00 GMT", "Sat Jan  1 01:00:00 9999"} {
		f.Add(value)
	}
	digits := regexp.MustCompile(`^[0-9]+$`)
	f.Fuzz(func(t *testing.T, value string) {
		wait := parseRetryAfter(value, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC))
		if wait < 0 || wait > 24*time.Hour {
			t.Fatalf("%q gives %s", value, wait)
		}
		if seconds, _ := new(big.Int).SetString(value, 10); digits.MatchString(value) && seconds.Cmp(big.NewInt(86400)) < 0 {
			expect.Equal(t, wait, time.Duration(seconds.Int64())*time.Second)
		} else if digits.MatchString(value) {
			expect.Equal(t, wait, 24*time.Hour)
		}
	})
}
