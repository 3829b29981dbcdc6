package hook_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzPatterns(f *testing.F) {
	for _, pattern := range []string{"*", "card.*", "card", "card*", "a..b", ".*", "card.*.added", "*.added", "card/*", "é"} {
		f.Add(pattern, "card.note.added")
	}
	isType, isPattern := regexp.MustCompile(`^[\w-]+([./:][\w-]+)*$`), regexp.MustCompile(`^(\*|[\w-]+)([./:](\*|[\w-]+))*$`)
	f.Fuzz(func(t *testing.T, pattern, published string) {
		if len(pattern) > hook.MaxNameBytes || len(published) > hook.MaxNameBytes {
			t.Skip()
		}
		parsed, err := hook.ParsePatterns("events", []string{pattern})
		expect.Equal(t, err == nil, isPattern.MatchString(pattern))
		expect.Equal(t, hook.CheckEventType("type", published) == nil, isType.MatchString(published))
		if err == nil && isType.MatchString(published) {
			meaning := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "*$", ".+$", "*", `[\w-]+`).Replace(pattern+"$"))
			expect.Equal(t, parsed.Match(published), meaning.MatchString(published))
		}
	})
}
