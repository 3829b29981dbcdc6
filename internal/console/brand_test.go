package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/server"
	"github.com/arauto-webhooks/arauto/internal/testbed"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
	"github.com/arauto-webhooks/arauto/internal/testbed/testdb"
)

// signInHeaders returns the headers of the response to the operator's sign-in, as text.
func signInHeaders(t *testing.T, arauto *testbed.Server) string {
	request := newBrowser(t, arauto.URL).newRequest("POST /console/sign-in", []string{"key", arauto.Key})
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	expect.NoError(t, err)
	expect.NoError(t, response.Body.Close())
	return fmt.Sprint(response.Header)
}

func TestByDefaultNoSiteMayFrameTheConsole(t *testing.T) {
	t.Parallel()
	headers := signInHeaders(t, testbed.Start(t, testdb.SQLite(t)))
	expect.Contains(t, headers, "default-src 'none'", "frame-ancestors 'none'", "HttpOnly; SameSite=Lax", "no-store")
}

func TestTheOperatorsBrandAndWhoMayFrameIt(t *testing.T) {
	t.Parallel()
	logo := filepath.Join(t.TempDir(), "LOGO.SVG")
	expect.NoError(t, os.WriteFile(logo, []byte("<svg/>"), 0o600))
	arauto := testbed.Start(t, testdb.SQLite(t), func(settings *server.Settings) {
		settings.BrandName = "Sursa"
		settings.BrandColor = "#FFDD00"
		settings.BrandLogo = logo
		settings.PublicURL = "https://hooks.example.com"
		settings.FrameOrigins = []string{"https://app.example.com/"}
	})

	expect.Contains(t, signInHeaders(t, arauto),
		"frame-ancestors https://app.example.com]",
		"HttpOnly; Secure; SameSite=None; Partitioned",
	)
	expect.Contains(t, arauto.Get("/console/sign-in").Body, "Sign in · Sursa")
	expect.Contains(t, arauto.Get("/console/assets/console.css").Body, "--accent: #FFDD00; --on-accent: #000")
	expect.Equal(t, arauto.Get("/console/assets/logo").Body, "<svg/>")
}
