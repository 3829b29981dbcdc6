// Package xuru serves the second API style, under /api/v1. Its fields are in camelCase, and every response is
// wrapped in {"success": …}. It is a thin layer on the same services as /v1.
//
// The name of a type that a request or a response contains is also its name in the OpenAPI document, which this style
// shares with /v1. The prefix "compat" keeps the names apart. Generated clients depend on them, so do not rename them.
package xuru

import (
	"net/http"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const (
	tag = "Second style"
	// profileName is the profile of the webhooks that this style creates.
	profileName = "xuru"
)

type none = rest.None

// api has the handlers as its methods.
type api struct{ *service.Services }

// Register adds the routes of /api/v1.
func Register(router *rest.Router, services *service.Services) {
	config := rest.StyleConfig{Prefix: "/api/v1", ErrorContentType: "application/json"}
	style := rest.NewStyle(router, config, viewError)

	a := api{services}
	a.registerWebhooks(style)
	a.registerEvents(style)
}

// answer is the envelope of a successful response.
type answer[Data any] struct {
	Success bool `json:"success"`
	Data    Data `json:"data"`
}

func succeed[Data any](data Data) *answer[Data] {
	return &answer[Data]{Success: true, Data: data}
}

// list is the envelope of one page of a list.
type list[Item any] struct {
	Success    bool    `json:"success"`
	Data       []Item  `json:"data"`
	NextCursor *string `json:"nextCursor" doc:"Null on the last page."`
}

// newPage shows as many of the items as fit in a response. cursorAfter returns the cursor that continues after an item.
func newPage[Item, View any](found hook.Page[Item], view func(*Item) View, cursorAfter func(*Item) string) *list[View] {
	page := &list[View]{Success: true, Data: rest.FitPage(found.Items, view)}
	if found.HasMore || len(page.Data) < len(found.Items) {
		lastShown := found.Items[len(page.Data)-1]
		page.NextCursor = new(cursorAfter(lastShown))
	}
	return page
}

// compatFailure is the envelope of an error.
type compatFailure struct {
	Success bool           `json:"success"`
	Error   compatError    `json:"error"`
	Data    []compatResend `json:"data,omitempty" doc:"If a redelivery queued nothing, the reason for each webhook."`
}

type compatError struct {
	Code    hook.Code `json:"code"`
	Message string    `json:"message"`
	Field   string    `json:"field,omitempty"`
}

func viewError(_ *http.Request, _ int, err *hook.Error) compatFailure {
	response := compatFailure{Error: compatError{Code: err.Code, Message: err.Detail(), Field: err.Field}}

	// A redelivery that queued nothing has one part for each webhook. The part's field is the webhook's id.
	for _, part := range err.Parts {
		response.Data = append(response.Data, viewResend(service.Resend{WebhookID: part.Field, Err: part}))
	}
	return response
}
