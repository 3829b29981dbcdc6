package hook

import "time"

// Page is one part of a list.
type Page[Item any] struct {
	Items   []*Item
	HasMore bool
}

// Position is a place in a list that is ordered by time and then by id. The zero value is the start.
type Position struct {
	At time.Time
	ID int64
}

// PartialPage is a page of a search that examines a limited number of rows at a time. It may be short, or empty, even
// though there are more results.
type PartialPage[Item any] struct {
	Page[Item]
	// Next is where the search continues if HasMore is set.
	Next Position
}

// PositionOf returns a delivery's place in the log.
func PositionOf(log *DeliveryLog) Position { return Position{log.Position, log.ID} }
