package rest

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/arauto-webhooks/arauto/internal/engine/limit"

	"github.com/danielgtaylor/huma/v2"

	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAClientThatDisconnectsBeforeItsResponseIsNotLogged(t *testing.T) {
	call, hangUp := context.WithCancel(t.Context())
	router := NewRouter(http.NewServeMux(), "", &service.Services{}, new(limit.Table), slog.New(slog.DiscardHandler))
	huma.Get(router.api, "/page", func(ctx context.Context, _ *None) (*output[string], error) {
		hangUp()
		<-ctx.Done()
		return &output[string]{Status: http.StatusOK, Body: new(strings.Repeat("x", 8<<20))}, nil
	})
	var logged strings.Builder
	server := httptest.NewUnstartedServer(router.routes)
	server.Config.ErrorLog = log.New(&logged, "", 0)
	server.Start()

	request, err := http.NewRequestWithContext(call, http.MethodGet, server.URL+"/page", nil)
	expect.NoError(t, err)
	_, err = server.Client().Do(request) //nolint:bodyclose // there is no response
	expect.Error(t, err, "canceled")
	server.Close()
	expect.Equal(t, logged.String(), "")
}
