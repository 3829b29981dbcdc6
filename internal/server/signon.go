package server

import (
	"context"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/auth/sso"
	"github.com/arauto-webhooks/arauto/internal/console"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// loadSignOn checks the roles and the settings of single sign-on. It does not contact the provider.
func (s *Server) loadSignOn() error {
	settings := &s.settings
	settings.Roles.Issuer = settings.OIDC.Issuer
	roles, err := auth.NewRoles(settings.Roles)
	if err != nil {
		return err
	}
	s.roles = roles

	if err := settings.OIDC.Check(); err != nil {
		return err
	}
	if !settings.OIDC.IsOn() && settings.Roles.MapsAnyone() {
		return hook.Invalid("--oidc-issuer", "is required with [oidc.groups] or [oidc.emails]")
	}
	if !settings.OIDC.IsOn() {
		return nil
	}

	roots, err := settings.roots()
	if err != nil {
		return err
	}
	s.provider = sso.New(settings.OIDC, roots)
	return nil
}

// SignOnSurvey is the state of single sign-on.
type SignOnSurvey struct {
	// Metadata is nil if there is a DiscoveryError.
	Metadata       *sso.Metadata
	DiscoveryError error
	RedirectURI    string
	// MapsOwner says that some group or mail address has every scope.
	MapsOwner bool
	// HasOwnerKey says whether a working operator key has every scope. It is nil if the keys could not be read.
	HasOwnerKey *bool
}

// surveySignOn takes a nil database if the database is new or cannot be read.
func (s *Server) surveySignOn(ctx context.Context, database *DatabaseSurvey) *SignOnSurvey {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	survey := &SignOnSurvey{RedirectURI: s.plannedPublicURL() + console.SSOCallbackPath}
	survey.Metadata, survey.DiscoveryError = s.provider.Discover(ctx)

	for _, mapping := range []map[string]hook.Role{s.settings.Roles.ByGroup, s.settings.Roles.ByEmail} {
		for _, role := range mapping {
			if s.isOwner(store.KeyGrant{Role: role}) {
				survey.MapsOwner = true
			}
		}
	}
	if database != nil && database.KeyGrants != nil {
		survey.HasOwnerKey = new(slices.ContainsFunc(database.KeyGrants, s.isOwner))
	}
	return survey
}

func (s *Server) isOwner(grant store.KeyGrant) bool {
	holder := s.roles.ForKey(&hook.Key{Role: grant.Role, Scopes: grant.Scopes})
	return holder.IsOwner()
}

// plannedPublicURL returns the public URL of a server that is not listening yet.
func (s *Server) plannedPublicURL() string {
	scheme := "http://"
	if s.certificate != nil {
		scheme = "https://"
	}
	return s.publicURLFor(scheme + s.settings.Listen)
}
