package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

const pageSize = 25

// pager links a list's page to its neighbours. The address holds where each page so far began, so any list can go back.
type pager struct{ Previous, Next string }

// cursor is where this page begins, or "".
func (v *visit) cursor() string {
	if trail := v.request.URL.Query()["after"]; len(trail) > 0 {
		return trail[len(trail)-1]
	}
	return ""
}

// turn takes where the next page begins, or "" if there is none.
func (v *visit) turn(next string) {
	const longestTrail = 50
	trail := v.request.URL.Query()["after"]
	if len(trail) > 0 {
		v.pager.Previous = v.with("after", trail[:len(trail)-1]...)
	}
	if next != "" {
		v.pager.Next = v.with("after", append(trail[max(0, len(trail)-longestTrail):], next)...)
	}
}

// turnPage is [visit.turn] for a list whose items are their own cursors.
func turnPage[Item any, Cursor int64 | string](v *visit, page hook.Page[Item], cursorOf func(*Item) Cursor) {
	if page.HasMore {
		v.turn(fmt.Sprint(cursorOf(page.Items[len(page.Items)-1])))
	} else {
		v.turn("")
	}
}

// turnStretch is [visit.turn] for a list that goes by [visit.position].
func turnStretch[Item any](v *visit, stretch hook.PartialPage[Item]) {
	if stretch.HasMore {
		v.turn(fmt.Sprint(max(0, stretch.Next.At.UnixMicro()), ".", stretch.Next.ID))
	} else {
		v.turn("")
	}
}

func (v *visit) position() hook.Position {
	at, id, _ := strings.Cut(v.cursor(), ".")
	if number(at) == 0 {
		return hook.Position{ID: number(id)}
	}
	return hook.Position{At: time.UnixMicro(number(at)), ID: number(id)}
}
