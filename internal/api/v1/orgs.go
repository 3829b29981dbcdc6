package v1

import (
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type org struct {
	ID                   int64         `json:"id"`
	Name                 string        `json:"name"`
	ExternalID           *string       `json:"external_id"`
	AdminEmails          []string      `json:"admin_emails"`
	Locale               hook.Locale   `json:"locale" enum:"en,pt-BR"`
	APIRequestsPerMinute *int64        `json:"api_requests_per_minute" doc:"Null is the server's limit, and 0 is none."`
	AllowNetworks        []string      `json:"allow_networks"`
	Metadata             hook.Metadata `json:"metadata"`
	Held                 bool          `json:"held" doc:"Nothing is sent, under a hold on it or on all orgs."`
	ETag                 string        `json:"etag" doc:"As in the ETag header, without the quotes."`
	CreatedAt            time.Time     `json:"created_at"`

	// pathName is set on a new org. It is the org's number, with id: in front if the number alone is ambiguous.
	pathName hook.OrgName
}

func (o *org) Version() string { return o.ETag }

func (o *org) Location() string { return "/v1/orgs/" + string(o.pathName) }

var orgs = listing[hook.Org, org]{
	List:     "org",
	position: func(o *hook.Org) string { return decimal(o.ID) },
	view: func(o *hook.Org) org {
		return org{
			ID: o.ID, Name: o.Name, ExternalID: rest.OrNull(o.ExternalID), AdminEmails: rest.Strings(o.AdminEmails),
			Locale: o.Locale, APIRequestsPerMinute: o.RequestsPerMinute, AllowNetworks: rest.Strings(o.AllowNetworks), CreatedAt: o.CreatedAt,
			Metadata: rest.Map(o.Metadata), Held: o.Held, ETag: o.Version(),
		}
	},
}

// OrgSettings is exported only because embedding needs it.
type OrgSettings struct {
	ExternalID           rest.Clearable[string]        `json:"external_id,omitzero" doc:"The operator's own name for the org. Not all digits."`
	AdminEmails          rest.Clearable[[]string]      `json:"admin_emails,omitzero" doc:"Who is mailed the org's alerts."`
	Locale               *hook.Locale                  `json:"locale,omitempty" enum:"en,pt-BR"`
	APIRequestsPerMinute rest.Clearable[*int64]        `json:"api_requests_per_minute,omitzero" doc:"Null is the server's limit, and 0 is none."`
	AllowNetworks        rest.Clearable[[]string]      `json:"allow_networks,omitzero" doc:"CIDRs that are exempt from the address guard for this org alone."`
	Metadata             rest.Clearable[hook.Metadata] `json:"metadata,omitzero" doc:"Your own notes. It replaces them all."`
}

func (s *OrgSettings) change(name *string) service.OrgChange {
	return service.OrgChange{
		Name: name, ExternalID: s.ExternalID.Given, AdminEmails: s.AdminEmails.Given, Locale: s.Locale, RequestsPerMinute: s.APIRequestsPerMinute.Given,
		AllowNetworks: s.AllowNetworks.Given, Metadata: s.Metadata.Given,
	}
}

type newOrg struct {
	Name string `json:"name"`
	ID   *int64 `json:"id,omitempty" minimum:"1" doc:"The operator's own number for the org. Generated if absent."`
	OrgSettings
}

type orgChange struct {
	Name *string `json:"name,omitempty"`
	OrgSettings
}

type orgPath struct {
	Org hook.OrgName `path:"org" doc:"The org, as id:7, external:acme or acme. A bare number is an id, unless it is ambiguous."`
}

func (a api) registerOrgs(style *rest.Style) {
	const tag = "Orgs"
	rest.Handle(style, rest.Route{Pattern: "POST /orgs", ID: "createOrg", Tag: tag, Summary: "Create an org", Description: needsOperator, Status: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, _ *none, body *newOrg) (*org, error) {
			created, err := orgs.one(a.Orgs.Create(ctx, caller, body.ID, body.change(&body.Name)))
			if err != nil {
				return nil, err
			}
			created.pathName = hook.OrgName(decimal(created.ID))
			if _, err := a.Orgs.Get(ctx, caller, created.pathName); err != nil {
				created.pathName = hook.OrgNameOf(created.ID)
			}
			return created, nil
		})
	rest.Handle(style, rest.Route{Pattern: "GET /orgs", ID: "listOrgs", Tag: tag, Summary: "List orgs", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, paging *rest.Paging, _ *none) (*pageOf[org], error) {
			after, err := orgs.Number(paging.Cursor)
			if err != nil {
				return nil, err
			}
			return orgs.page(a.Orgs.List(ctx, caller, hook.OrgQuery{PastID: after, Limit: paging.Limit}))
		})
	rest.Handle(style, rest.Route{Pattern: "GET /orgs/{org}", ID: "getOrg", Tag: tag, Summary: "Get an org", Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *orgPath, _ *none) (*org, error) {
			return orgs.one(a.Orgs.Get(ctx, caller, path.Org))
		})
	rest.Handle(style, rest.Route{Pattern: "PATCH /orgs/{org}", ID: "updateOrg", Tag: tag, Summary: "Change an org", Conditional: true, Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *orgPath, body *orgChange) (*org, error) {
			return orgs.one(a.Orgs.Update(ctx, caller, path.Org, body.change(body.Name)))
		})
	rest.Handle(style, rest.Route{Pattern: "DELETE /orgs/{org}", ID: "deleteOrg", Tag: tag, Summary: "Erase an org and all its data", Conditional: true, Description: needsOperator},
		func(ctx context.Context, caller *service.Caller, path *orgPath, _ *none) (*none, error) {
			return nil, a.Orgs.Delete(ctx, caller, path.Org)
		})
}
