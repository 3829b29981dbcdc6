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
	// resumeParameter holds how far a search has come that has found nothing for this page yet.
	resumeParameter = "from"
	// maxReadsForPage bounds the work of one request. Each read looks at a few thousand items.
	maxReadsForPage = 10
	// maxEarlierCursors limits the length of the address.
	maxEarlierCursors = 50
)

// pager holds the addresses of a list's previous and next pages. An address is empty if there is no such page.
type pager struct {
	Previous string
	Next     string
	// Further is set in place of Next if the page is empty and the search is not over. The script follows it by itself.
	Further string
}

// cursor returns where this page starts, or "" for the first page.
func (v *visit) cursor() string {
	query := v.request.URL.Query()
	if query.Has(resumeParameter) {
		return query.Get(resumeParameter)
	}
	cursors := query[cursorParameter]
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

// fillPage reads until it has enough items, because a read that looks at many items may return few or none.
func fillPage[Item any](
	v *visit, size int, read func(past hook.Position, limit int) (hook.PartialPage[Item], error),
) (hook.PartialPage[Item], error) {
	page, err := read(v.cursorPosition(), size)
	if err != nil {
		return hook.PartialPage[Item]{}, err
	}
	for reads := 1; page.HasMore && len(page.Items) < size && reads < maxReadsForPage; reads++ {
		more, err := read(page.Next, size-len(page.Items))
		if err != nil {
			return hook.PartialPage[Item]{}, err
		}
		v.isSlow = true
		more.Items = append(page.Items, more.Items...)
		page = more
	}
	return page, nil
}

// setPagerByPosition links to the pages before and after a page that says itself where to continue.
func setPagerByPosition[Item any](v *visit, page hook.PartialPage[Item]) {
	if !page.HasMore {
		v.pager = v.newPager("")
		return
	}
	next := fmt.Sprintf("%d.%d", max(0, page.Next.At.UnixMicro()), page.Next.ID)
	if len(page.Items) > 0 {
		v.pager = v.newPager(next)
		return
	}
	v.pager = v.newPager("")
	v.pager.Further = v.addressWith(resumeParameter, next)
}

// newPager takes the next page's cursor, which is empty on the last page.
func (v *visit) newPager(next string) pager {
	cursors := v.request.URL.Query()[cursorParameter]

	var links pager
	if len(cursors) > 0 {
		links.Previous = v.addressOfPage(cursors[:len(cursors)-1])
	}
	if next != "" {
		kept := cursors[max(0, len(cursors)-maxEarlierCursors):]
		links.Next = v.addressOfPage(append(kept, next))
	}
	return links
}

// addressOfPage returns the address of the page that some cursors lead to.
func (v *visit) addressOfPage(cursors []string) string {
	address := v.shownURL()
	query := address.Query()
	query[cursorParameter] = cursors
	query.Del(resumeParameter)
	return address.EscapedPath() + "?" + query.Encode()
}
