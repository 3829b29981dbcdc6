package service

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// EndCommandLogin ends a session that [Staff.FinishCommandLogin] started. It does nothing if the session has ended.
func (s *Sessions) EndCommandLogin(ctx context.Context, token string, from netip.Addr) error {
	if !strings.HasPrefix(token, commandTokenPrefix) {
		return hook.Invalid("token", "is not a token from arauto login")
	}

	caller, err := s.options.callerWithToken(ctx, token, activeSession, from)
	if isNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the session: %w", err)
	}
	return s.SignOut(ctx, caller, token)
}
