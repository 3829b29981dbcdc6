package server

import (
	"context"
	"errors"
)

// setUpOperatorKey stores the key in --operator-key. Without that setting, it generates a key on the first run.
func (s *Server) setUpOperatorKey(ctx context.Context) error {
	if s.settings.OperatorKey != "" {
		return s.adoptOperatorKey(ctx, s.settings.OperatorKey)
	}

	issued, err := s.services.OperatorKeys.CreateFirst(ctx)
	if err != nil {
		return err
	}
	if issued != nil {
		s.NewOperatorKey = issued.Text
	}
	return nil
}

func (s *Server) adoptOperatorKey(ctx context.Context, text string) error {
	const minSafeLength = 16

	key, err := s.services.OperatorKeys.Adopt(ctx, text)
	if err != nil {
		return err
	}
	switch {
	case !key.IsOperatorKey():
		return errors.New("--operator-key: is an org's key")
	case !key.RevokedAt.IsZero():
		s.log.Warn("the key in --operator-key was revoked, and this setting does not restore it")
	case len(text) < minSafeLength:
		s.log.Warn("the key in --operator-key is short enough to guess")
	}
	return nil
}
