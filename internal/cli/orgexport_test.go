package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAnExportFileAppearsOnlyWhenItIsComplete(t *testing.T) {
	acme := startAcme(t)
	acme.Publish("a")
	path := filepath.Join(t.TempDir(), "acme.jsonl")
	expect.Equal(t, run(t, "", "org", "export", "acme", "--to", path).status, 0)
	expect.Contains(t, run(t, "", "org", "export", "acme", "--to", path).stderr, "exists already")
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	whole := string(content)
	expect.Contains(t, whole, `{"kind":"event"`, `{"kind":"end"`)

	beforeLastLine, _, _ := strings.Cut(whole, `{"kind":"end"`)
	_, afterFirstLine, _ := strings.Cut(whole, "\n")
	for name, body := range map[string]string{
		"no last line":       beforeLastLine,
		"half the last line": whole[:len(whole)-10],
		"a missing line":     afterFirstLine,
		"a changed byte":     strings.Replace(whole, "acme", "acne", 1),
		"an empty response":  "",
	} {
		t.Run(name, func(t *testing.T) {
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, body)
			}))
			defer proxy.Close()

			directory := t.TempDir()
			got := run(t, "", "org", "export", "acme", "--server", proxy.URL, "--to", filepath.Join(directory, "cut.jsonl"))
			expect.Equal(t, got.status, 1)
			expect.Contains(t, got.stderr, "the export is incomplete")
			left, err := os.ReadDir(directory)
			expect.NoError(t, err)
			expect.Equal(t, len(left), 0)
		})
	}
}
