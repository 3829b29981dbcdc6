package store

import (
	"cmp"
	"math"
	"time"
)

// Page is one stretch of a list.
type Page[Item any] struct {
	Items   []*Item
	HasMore bool
}

// pageOf takes the result of a query for one more than limit.
func pageOf[Item any](items []*Item, limit int) Page[Item] {
	return Page[Item]{Items: items[:min(limit, len(items))], HasMore: len(items) > limit}
}

// Position is a place in a list that is ordered by time and then by id. The zero value is the start.
type Position struct {
	At time.Time
	ID int64
}

// orEnd returns, for the start of a list that runs backwards, a position past everything.
func (p Position) orEnd() Position {
	return Position{At: cmp.Or(p.At, time.UnixMicro(math.MaxInt64/2)), ID: cmp.Or(p.ID, math.MaxInt64)}
}

// Stretch is a page of a search that looks at only so much at once. It may be short, or empty, and still have more.
type Stretch[Item any] struct {
	Page[Item]
	// Next is where to go on from, if it has more.
	Next Position
}
