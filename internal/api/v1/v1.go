// Package v1 serves /v1. It translates HTTP into calls of the services and holds no rules.
package v1

import (
	"net/http"
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// What a route's description says that its key needs.
const (
	needsOperator = "Needs an operator key."
	needsManage   = "Needs the role admin and the scope webhooks:manage."
	needsRead     = "Needs the scope webhooks:read."
	needsEvents   = "Needs the role admin and the scope events:read."
	needsPublish  = "Needs the scope events:publish."
)

const spansOrgs = " For an operator key that names no org, it spans all orgs."

type none = rest.None

type api struct{ *service.Services }

// Register adds the routes of /v1.
func Register(router *rest.Router, services *service.Services) *rest.Style {
	style, a := rest.NewStyle(router, rest.Manners{Prefix: "/v1", ErrorType: "application/problem+json"}, describeProblem), api{services}
	style.AllowSlashes("/orgs")
	style.AllowSlashes("/event-types")
	a.registerOrgs(style)
	a.registerKeys(style)
	a.registerCatalog(style)
	a.registerEvents(style)
	a.registerWebhooks(style)
	a.registerWebhookActions(style)
	a.registerShaping(style)
	a.registerDeliveries(style)
	a.registerFeed(style)
	a.registerSearch(style)
	a.registerJobs(style)
	a.registerRejected(style)
	a.registerHold(style)
	a.registerAudit(style)
	a.registerInsight(style)
	a.registerAlerts(style)
	a.registerPortal(style)
	return style
}

// problem is an error as RFC 9457 has it.
type problem struct {
	Type   string    `json:"type"`
	Title  string    `json:"title"`
	Status int       `json:"status"`
	Detail string    `json:"detail"`
	Code   hook.Code `json:"code" doc:"Stable, for programs to test."`
	Field  string    `json:"field,omitempty" doc:"The input at fault, such as events[2].type."`
}

func describeProblem(_ *http.Request, status int, refusal *hook.Error) problem {
	return problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: refusal.Detail(), Code: refusal.Code, Field: refusal.Field}
}

type pageOf[View any] struct {
	Data       []View  `json:"data"`
	NextCursor *string `json:"next_cursor"`
	HasMore    bool    `json:"has_more"`
}

// listing says how to show the items of one kind of list.
type listing[Item, View any] struct {
	rest.List
	view     func(*Item) View
	position func(*Item) string
}

func (l listing[Item, View]) page(found hook.Page[Item], err error) (*pageOf[View], error) {
	if err != nil {
		return nil, err
	}
	page := &pageOf[View]{Data: rest.Fit(found.Items, l.view)}
	if page.HasMore = found.HasMore || len(page.Data) < len(found.Items); page.HasMore {
		page.NextCursor = new(l.Cursor(l.position(found.Items[len(page.Data)-1])))
	}
	return page, nil
}

// stretch is page for a search that may stop early.
func (l listing[Item, View]) stretch(found hook.PartialPage[Item], err error) (*pageOf[View], error) {
	page, err := l.page(hook.Page[Item]{Items: found.Items}, err)
	if err == nil && !page.HasMore && found.HasMore {
		page.HasMore, page.NextCursor = true, new(l.Cursor(rest.PlaceText(found.Next)))
	}
	return page, err
}

func (l listing[Item, View]) one(item *Item, err error) (*View, error) {
	if err != nil {
		return nil, err
	}
	return new(l.view(item)), nil
}

func decimal(number int64) string { return strconv.FormatInt(number, 10) }
