package migrations

import (
	"context"

	"github.com/arauto-webhooks/arauto/internal/db"
)

// RunStep does one transaction's part of a step, without recording it, and returns how much of the step is done.
func RunStep(tx *db.Tx, number int) (float64, error) { return steps[number-1].run(tx) }

// RunThrough migrates a database up to and including a step.
func (m *Migrator) RunThrough(ctx context.Context, number int) error {
	return m.stepUntil(ctx, func(stored format) bool { return stored.step >= number }, &progress{log: m.Log})
}
