package svix

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type applicationOut struct {
	ID        string        `json:"id"`
	UID       *string       `json:"uid"`
	Name      string        `json:"name"`
	Metadata  hook.Metadata `json:"metadata"`
	CreatedAt time.Time     `json:"createdAt"`
	UpdatedAt time.Time     `json:"updatedAt"`
}

func viewApplication(org *hook.Org) applicationOut {
	return applicationOut{
		ID: org.AppID(), UID: rest.OrNull(org.ExternalID), Name: org.Name, Metadata: rest.Map(org.Metadata),
		CreatedAt: org.CreatedAt, UpdatedAt: org.UpdatedAt,
	}
}

type applicationIn struct {
	Name         *string                `json:"name,omitempty"`
	UID          rest.Clearable[string] `json:"uid,omitzero"`
	Metadata     *hook.Metadata         `json:"metadata,omitempty"`
	RateLimit    *int64                 `json:"rateLimit,omitempty" doc:"Not supported."`
	ThrottleRate *int64                 `json:"throttleRate,omitempty" doc:"Not supported; an endpoint's is."`
}

func (in *applicationIn) patch() (service.OrgChange, error) {
	return service.OrgChange{Name: in.Name, UID: in.UID.Given, Metadata: in.Metadata}, cmp.Or(unsupported("rateLimit", in.RateLimit != nil), unsupported("throttleRate", in.ThrottleRate != nil))
}

// whole resets what is left out.
func (in *applicationIn) whole() (service.OrgChange, error) {
	settings, err := in.patch()
	return service.OrgChange{Name: cmp.Or(settings.Name, new("")), UID: cmp.Or(settings.UID, new("")), Metadata: cmp.Or(settings.Metadata, new(hook.Metadata))}, err
}

// enterOrCreate has the caller act in an application, which is made first if it is missing and the request describes it.
func (a api) enterOrCreate(ctx context.Context, caller *service.Caller, name hook.AppName, described *applicationIn) error {
	missing := a.Auth.EnterApp(ctx, caller, name)
	if hook.CodeOf(missing) != hook.CodeNotFound || described == nil || !caller.IsOperator() {
		return missing
	}
	settings, err := described.whole()
	if err == nil && *settings.UID != string(name) {
		err = hook.Invalid("uid", "must be the one in the path")
	}
	if err == nil {
		_, _, err = a.Orgs.Ensure(ctx, caller.WithoutIdempotency(), settings)
	}
	if err != nil {
		return hook.Within("application", err)
	}
	return a.Auth.EnterApp(ctx, caller, name)
}

type applicationListParams struct {
	Sorting
	WithoutEmpty    bool `query:"exclude_apps_with_no_endpoints" doc:"Not supported."`
	WithoutDisabled bool `query:"exclude_apps_with_disabled_endpoints" doc:"Not supported."`
	WithoutPlay     bool `query:"exclude_apps_with_svix_play_endpoints" doc:"Not supported."`
}

type creationParams struct {
	GetIfExists bool `query:"get_if_exists"`
}

func (a api) listApplications(ctx context.Context, caller *service.Caller, params *applicationListParams, _ *none) (*listResponse[applicationOut], error) {
	err := cmp.Or(caller.Require(auth.Operate), unsupported("exclude_apps_with_no_endpoints", params.WithoutEmpty),
		unsupported("exclude_apps_with_disabled_endpoints", params.WithoutDisabled), unsupported("exclude_apps_with_svix_play_endpoints", params.WithoutPlay))
	if err != nil {
		return nil, err
	}
	// An id made from a number serves even when its application has just been deleted.
	past, err := params.place(func(id string) (hook.Position, error) {
		if number := hook.AppName(id).ID(); number != 0 {
			return hook.Position{ID: number}, nil
		}
		err := a.Auth.EnterApp(ctx, caller, hook.AppName(id))
		return hook.Position{ID: cmp.Or(caller.Org, new(hook.Org)).ID}, err
	})
	if err != nil {
		return nil, err
	}
	found, err := a.Orgs.List(ctx, caller, hook.OrgQuery{PastID: past.ID, Descending: params.descends("ascending"), Limit: params.Limit})
	iterator := func(org *hook.Org) string { return iteratorAt(hook.Position{ID: org.ID}) }
	return listOf(&params.Paging, hook.PartialPage[hook.Org]{Page: found}, viewApplication, iterator), err
}

func ownName(caller *service.Caller) hook.OrgName {
	return hook.OrgNameOf(caller.Org.ID)
}

func (a api) registerApplications() {
	const tag = "Application"
	one := viewed(viewApplication)
	rest.Handle(a.style, rest.Route{Pattern: "GET /app", ID: "listApplications", Tag: tag}, a.listApplications)
	rest.Handle(a.style, rest.Route{Pattern: "POST /app", ID: "createApplication", Tag: tag, Status: http.StatusCreated, OtherStatus: http.StatusOK},
		func(ctx context.Context, caller *service.Caller, params *creationParams, body *applicationIn) (*applicationOut, error) {
			settings, err := body.whole()
			if err != nil {
				return nil, err
			}
			if !params.GetIfExists {
				return one(a.Orgs.Create(ctx, caller, nil, settings))
			}
			org, isNew, err := a.Orgs.Ensure(ctx, caller, settings)
			if !isNew {
				rest.SetStatus(ctx, http.StatusOK)
			}
			return one(org, err)
		})
	inApp(a, rest.Route{Pattern: "GET /app/{app_id}", ID: "getApplication", Tag: tag},
		func(_ context.Context, caller *service.Caller, _ *AppPath, _ *none) (*applicationOut, error) {
			return one(caller.Org, caller.Require(auth.Operate))
		})
	rest.Handle(a.style, rest.Route{Pattern: "PUT /app/{app_id}", ID: "updateApplication", Tag: tag, OtherStatus: http.StatusCreated},
		func(ctx context.Context, caller *service.Caller, path *AppPath, body *applicationIn) (*applicationOut, error) {
			settings, err := body.whole()
			switch err = cmp.Or(err, a.Auth.EnterApp(ctx, caller, path.App)); {
			case hook.CodeOf(err) == hook.CodeNotFound && caller.IsOperator():
				rest.SetStatus(ctx, http.StatusCreated)
				return one(a.Orgs.Create(ctx, caller, nil, settings))
			case err != nil:
				return nil, err
			}
			return one(a.Orgs.Update(ctx, caller, ownName(caller), settings))
		})
	inApp(a, rest.Route{Pattern: "PATCH /app/{app_id}", ID: "patchApplication", Tag: tag},
		func(ctx context.Context, caller *service.Caller, _ *AppPath, body *applicationIn) (*applicationOut, error) {
			settings, err := body.patch()
			if err != nil {
				return nil, err
			}
			return one(a.Orgs.Update(ctx, caller, ownName(caller), settings))
		})
	inApp(a, rest.Route{Pattern: "DELETE /app/{app_id}", ID: "deleteApplication", Tag: tag},
		func(ctx context.Context, caller *service.Caller, _ *AppPath, _ *none) (*none, error) {
			return nil, a.Orgs.Delete(ctx, caller, ownName(caller))
		})
}
