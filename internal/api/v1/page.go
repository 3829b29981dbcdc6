package v1

import (
	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// pageOf is the response of every list.
type pageOf[View any] struct {
	Data       []View  `json:"data"`
	NextCursor *string `json:"next_cursor"`
	HasMore    bool    `json:"has_more"`
}

// newPage shows as many of the items as fit in a response. cursorAfter returns the cursor that continues after an item.
func newPage[Item, View any](
	found hook.Page[Item], view func(*Item) View, cursorAfter func(*Item) string,
) *pageOf[View] {
	page := &pageOf[View]{Data: rest.FitPage(found.Items, view)}
	page.HasMore = found.HasMore || len(page.Data) < len(found.Items)
	if page.HasMore {
		lastShown := found.Items[len(page.Data)-1]
		page.NextCursor = new(cursorAfter(lastShown))
	}
	return page
}

// newPartialPage is [newPage] for a search, which may stop before its page is full.
// If all the items fit, the next page starts where the search stopped, which may be past the last item.
func newPartialPage[Item, View any](
	list rest.List, found hook.PartialPage[Item], view func(*Item) View, positionOf func(*Item) hook.Position,
) *pageOf[View] {
	cursorAfter := func(item *Item) string { return list.PositionCursor(positionOf(item)) }
	page := newPage(hook.Page[Item]{Items: found.Items}, view, cursorAfter)
	if found.HasMore && !page.HasMore {
		page.HasMore = true
		page.NextCursor = new(list.PositionCursor(found.Next))
	}
	return page
}
