package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const (
	pageSize = 25
	// cursorParameter is repeated in a list's address. It holds the cursor of each page so far,
	// so that a list can go back although the services only page forward.
	cursorParameter = "after"
	// maxEarlierCursors limits the length of the address.
	maxEarlierCursors = 50
)

// pager holds the addresses of a list's previous and next pages. An address is empty if there is no such page.
type pager struct {
	Previous string
	Next     string
}

// cursor returns where this page starts, or "" for the first page.
func (v *visit) cursor() string {
	cursors := v.request.URL.Query()[cursorParameter]
	if len(cursors) == 0 {
		return ""
	}
	return cursors[len(cursors)-1]
}

// cursorPosition returns where this page starts, in a list that [setPagerByPosition] pages.
func (v *visit) cursorPosition() hook.Position {
	timeText, idText, _ := strings.Cut(v.cursor(), ".")
	position := hook.Position{ID: parseID(idText)}
	if micros := parseID(timeText); micros != 0 {
		position.At = time.UnixMicro(micros)
	}
	return position
}

// setPager links to the pages before and after a page. The next page's cursor comes from the last item.
func setPager[Item any, Cursor int64 | string](v *visit, page hook.Page[Item], cursorOf func(*Item) Cursor) {
	next := ""
	if page.HasMore {
		last := page.Items[len(page.Items)-1]
		next = fmt.Sprint(cursorOf(last))
	}
	v.pager = v.newPager(next)
}

// setPagerByPosition links to the pages before and after a page that says itself where to continue.
func setPagerByPosition[Item any](v *visit, page hook.PartialPage[Item]) {
	next := ""
	if page.HasMore {
		next = fmt.Sprintf("%d.%d", max(0, page.Next.At.UnixMicro()), page.Next.ID)
	}
	v.pager = v.newPager(next)
}

// newPager takes the next page's cursor, which is empty on the last page.
func (v *visit) newPager(next string) pager {
	cursors := v.request.URL.Query()[cursorParameter]

	var links pager
	if len(cursors) > 0 {
		links.Previous = v.addressWith(cursorParameter, cursors[:len(cursors)-1]...)
	}
	if next != "" {
		kept := cursors[max(0, len(cursors)-maxEarlierCursors):]
		links.Next = v.addressWith(cursorParameter, append(kept, next)...)
	}
	return links
}
