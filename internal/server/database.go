package server

import (
	"context"
	"fmt"

	"github.com/arauto-webhooks/arauto/internal/engine"
	"github.com/arauto-webhooks/arauto/internal/engine/limit"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// openStore locks the data directory, and opens the database.
func (s *Server) openStore(ctx context.Context) error {
	unlock, err := s.settings.Lock()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, unlock)
	s.settings.isOwner = true
	s.settings.log = s.log

	opened, err := s.settings.Open(ctx)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, opened.Close)
	s.db = engine.NewDB(opened, limit.Machine{
		SendMemory:      s.settings.SendMemory << 20,
		InboundSockets:  s.sockets.inbound,
		OutboundSockets: s.sockets.outbound,
	})

	inUse, err := engine.Read(ctx, s.db, func(tx *store.Tx) ([]string, error) {
		return tx.All().Webhooks().ProfilesInUse()
	})
	if err != nil {
		return fmt.Errorf("list the profiles in use: %w", err)
	}
	return s.checkProfiles(inUse)
}

func (s *Server) checkProfiles(inUse []string) error {
	for _, name := range inUse {
		if s.profiles[name] == nil {
			const message = "webhooks use the profile %q, which is missing; " +
				"add [profiles.%s] to the file that --config names"
			return fmt.Errorf(message, name, name)
		}
	}
	return nil
}
