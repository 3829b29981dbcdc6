package server

import (
	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// loadSignOn checks the roles and the settings of single sign-on. It does not contact the provider.
func (s *Server) loadSignOn() error {
	settings := &s.settings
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
	return nil
}
