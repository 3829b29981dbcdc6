package receiver

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestPatternsMeanWhatTheyMeanToTheServer(t *testing.T) {
	for _, pattern := range []string{"*", "a", "a.*", "a/*", "*.b", "*:b", "a.*.c", "*.*", "a/b", "a*", "a..b", "/a", "**"} {
		_, serverErr := hook.ParsePatterns("events", []string{pattern})
		expect.Equal(t, checkPatterns([]string{pattern}) == nil, serverErr == nil)
		for _, eventType := range []string{"a", "a.b", "a/b", "a:b", "a.b.c", "a.b/c", "x.a.b", "ab.b"} {
			if serverErr == nil && match(pattern, eventType) != hook.Pattern(pattern).Match(eventType) {
				t.Errorf("the two disagree on whether %s matches %s", pattern, eventType)
			}
		}
	}
}
