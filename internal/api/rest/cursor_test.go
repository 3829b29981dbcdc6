package rest_test

import (
	"testing"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzCursors(f *testing.F) {
	const feed, other = rest.List("feed"), rest.List("other")
	for _, text := range []string{"", "1", "-1", "0", "99999999999999999999", "\x00", feed.Cursor("1792400000000000"), other.Cursor("1")} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, cursor := range []string{text, feed.Cursor(text)} {
			moment, err := feed.ParseTime(cursor)
			if err != nil || cursor == "" {
				expect.Equal(t, hook.CodeOf(err) == hook.CodeInvalid, cursor != "")
				continue
			}
			again, err := feed.ParseTime(feed.TimeCursor(moment))
			expect.NoError(t, err)
			expect.Equal(t, again.Equal(moment) && moment.UnixMicro() > 0, true)
			_, err = other.ParseKey(cursor)
			expect.Error(t, err, "not a cursor")
		}
	})
}
