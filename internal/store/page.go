package store

import (
	"cmp"
	"math"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// pageOf takes the result of a query for one more than limit.
func pageOf[Item any](items []*Item, limit int) hook.Page[Item] {
	return hook.Page[Item]{Items: items[:min(limit, len(items))], HasMore: len(items) > limit}
}

// orEnd returns, for the start of a list that runs backwards, a position past everything.
func orEnd(p hook.Position) hook.Position {
	return hook.Position{At: cmp.Or(p.At, time.UnixMicro(math.MaxInt64/2)), ID: cmp.Or(p.ID, math.MaxInt64)}
}
