package server

import (
	"context"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/service"
	"github.com/arauto-webhooks/arauto/internal/store"
)

const (
	// rotationPoll is how often a waiting rotation checks whether it can begin.
	rotationPoll = time.Second
	// rotationBatchGap leaves the database to other writes between two batches of keys.
	rotationBatchGap = 20 * time.Millisecond
)

// rotateMasterKey moves the data keys from the previous master key to the present one, while the server serves.
// Every node that has both keys runs it, so the rotation goes on if one of them stops.
func (s *Server) rotateMasterKey(ctx context.Context) {
	var logged store.RotationState
	for ctx.Err() == nil {
		state, err := s.db.AdvanceRotation(ctx, service.MasterKeyRotation())
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.log.Error("cannot rotate the master key; will try again", "error", err)
			db.Sleep(ctx, 10*rotationPoll)
			continue
		}
		if state == store.RotationFinished {
			s.log.Info("the master key has been rotated; remove --previous-master-key")
			return
		}

		if state != logged {
			s.log.Info("rotating the master key", "state", string(state))
			logged = state
		}
		if state == store.RotationUnderWay {
			db.Sleep(ctx, rotationBatchGap)
		} else {
			db.Sleep(ctx, rotationPoll)
		}
	}
}
