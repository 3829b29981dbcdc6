package demo_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/cli/demo"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

// The image starts empty, so a temporary folder must be one that the Dockerfile gives to its user.
func TestTheDemoRunsWithTheImagesFolders(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a real retry")
	}
	dockerfile, err := os.ReadFile("../../../Dockerfile")
	expect.NoError(t, err)
	root, temporary := t.TempDir(), "/tmp"
	if set := regexp.MustCompile(`(?m)^ENV.* TMPDIR=(\S+)`).FindSubmatch(dockerfile); set != nil {
		temporary = string(set[1])
	}
	t.Setenv("TMPDIR", filepath.Join(root, temporary))
	options := demo.Options{Listen: "127.0.0.1:0", Exit: true, Out: io.Discard, Logs: io.Discard}
	expect.Error(t, demo.Run(t.Context(), options), "set TMPDIR")

	for _, owned := range regexp.MustCompile(`(?m)^COPY .*--chown=.* (\S+)$`).FindAllSubmatch(dockerfile, -1) {
		expect.NoError(t, os.MkdirAll(filepath.Join(root, string(owned[1])), 0o700))
	}
	expect.NoError(t, demo.Run(t.Context(), options))
}
