package store

import (
	"context"
	"time"
)

// RateWindow is an org's requests in a minute, counted across all nodes.
type RateWindow struct {
	Reserved int64
	EndsAt   time.Time
}

// ReserveRequests adds count to an org's open window, or opens one. It takes no
// org's lock, so that reading never waits behind publishing.
func (s *Store) ReserveRequests(ctx context.Context, orgID, count int64) (window RateWindow, err error) {
	err = s.transact(ctx, writing, func(tx *Tx) error {
		return tx.query(`
			INSERT INTO rate_windows VALUES ($1, $2, $3) ON CONFLICT (org_id) DO UPDATE SET
				reserved = $2 + CASE WHEN rate_windows.ends_at > $4 THEN rate_windows.reserved ELSE 0 END,
				ends_at = CASE WHEN rate_windows.ends_at > $4 THEN rate_windows.ends_at ELSE $3 END
			RETURNING reserved, ends_at`,
			args{orgID, count, micros(tx.now.Add(time.Minute)), micros(tx.now)}, into(&window.Reserved, asTime(&window.EndsAt)))
	})
	return window, err
}
