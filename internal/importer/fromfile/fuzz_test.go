package fromfile_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/importer/fromfile"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func FuzzAFileReadsAlikeFromWindows(f *testing.F) {
	f.Add(`{"kind":"org","id":1,"name":"a"}` + "\n" + `{"kind":"webhook","org":1,"id":"w","events":["*"],"batch":{"max_events":2},"destination":{"type":"s3"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := fromfile.Read(strings.NewReader(text))
		if utf8.ValidString(text) && !strings.HasPrefix(text, "\ufeff") {
			_, savedErr := fromfile.Read(strings.NewReader("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n"))
			expect.Equal(t, savedErr == nil, err == nil)
		}
	})
}
