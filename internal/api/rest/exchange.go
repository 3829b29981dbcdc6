package rest

import (
	"context"
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/service"
)

// exchange is the state of one request and its response.
// It travels in the request's context, because huma passes only the context to a handler.
type exchange struct {
	style   *Style
	writer  http.ResponseWriter
	request *http.Request
	// caller is set by [exchange.admit].
	caller *service.Caller
	body   countedBody
	// successStatus is the status of the response if the handler succeeds.
	successStatus int
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	current, _ := ctx.Value(exchangeKey{}).(*exchange)
	return current
}
