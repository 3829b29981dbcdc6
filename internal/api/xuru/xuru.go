// Package xuru serves /api/v1, the second API style: camelCase, with every answer
// wrapped in {"success": …}. It is a thin layer on the same services as /v1.
//
// Its types start with "compat" to keep their names in the OpenAPI document apart from those of /v1.
package xuru

import (
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const (
	tag         = "Second style"
	profileName = "xuru"
)

type none = rest.None

type api struct{ *service.Services }

// Register adds the routes of /api/v1.
func Register(router *rest.Router, services *service.Services) {
	style := rest.NewStyle(router, rest.Manners{Prefix: "/api/v1", ErrorType: "application/json"}, describeFailure)
	api{services}.registerWebhooks(style)
	api{services}.registerEvents(style)
}

type answer[Data any] struct {
	Success bool `json:"success"`
	Data    Data `json:"data"`
}

type list[Item any] struct {
	Success    bool    `json:"success"`
	Data       []Item  `json:"data"`
	NextCursor *string `json:"nextCursor" doc:"Null on the last page."`
}

func listOf[Item, View any](found hook.Page[Item], view func(*Item) View, cursor func(*Item) string) *list[View] {
	page := &list[View]{Success: true, Data: rest.Fit(found.Items, view)}
	if found.HasMore || len(page.Data) < len(found.Items) {
		page.NextCursor = new(cursor(found.Items[len(page.Data)-1]))
	}
	return page
}

type compatFailure struct {
	Success bool           `json:"success"`
	Error   compatError    `json:"error"`
	Data    []compatResend `json:"data,omitempty" doc:"Where a redeliver queued nothing, the reason for each webhook."`
}

type compatError struct {
	Code    hook.Code `json:"code"`
	Message string    `json:"message"`
	Field   string    `json:"field,omitempty"`
}

func describeFailure(_ *http.Request, _ int, refusal *hook.Error) compatFailure {
	failure := compatFailure{Error: compatError{Code: refusal.Code, Message: refusal.Detail(), Field: refusal.Field}}
	for _, part := range refusal.Parts {
		failure.Data = append(failure.Data, viewResend(service.Resend{WebhookID: part.Field, Err: part}))
	}
	return failure
}
