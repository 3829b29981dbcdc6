package rest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestADownloadOutlivesTheServersWriteTimeout(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.WriteString(rest.ProgressWriter{Response: w}, "late\n"); err != nil {
			t.Errorf("want the write to succeed, got %v", err)
		}
	}))
	server.Config.WriteTimeout = time.Nanosecond
	server.Start()
	defer server.Close()

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	expect.NoError(t, err)
	response, err := server.Client().Do(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	expect.Equal(t, string(body), "late\n")
}
