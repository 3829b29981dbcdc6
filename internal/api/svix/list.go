package svix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// An iterator is Svix's word for a cursor. Arauto's iterators hold a position after positionPrefix, so that they work
// even when their item has been deleted. Svix's own iterators are the items' ids, so an id is accepted too,
// for as long as its item exists. Either kind has backwardsPrefix in front if it asks for the previous page.
const (
	positionPrefix  = "at_"
	backwardsPrefix = "-"
)

// cursorCodec encodes and decodes the position inside an iterator.
const cursorCodec rest.List = "svix"

var errIterator = hook.Invalid("iterator", "does not belong to this list, or refers to a deleted item")

func iteratorAt(position hook.Position) string {
	return positionPrefix + cursorCodec.PositionCursor(position)
}

// Paging has the query parameters of every list.
// It is exported because huma only reads an embedded struct whose type is exported.
type Paging struct {
	Limit    int    `query:"limit" default:"50" minimum:"1" maximum:"250"`
	Iterator string `query:"iterator" doc:"The iterator or the prevIterator of an earlier page."`
}

// isBackwards reports whether the request asks for the previous page, which is read towards the start of the list.
func (p *Paging) isBackwards() bool {
	return strings.HasPrefix(p.Iterator, backwardsPrefix)
}

// start returns the iterator without its direction prefix. The page starts after the item that the iterator refers
// to.
func (p *Paging) start() string {
	return strings.TrimPrefix(p.Iterator, backwardsPrefix)
}

// position converts the iterator to a position. The page starts after this position. If the iterator is an item's id,
// find looks it up.
func (p *Paging) position(find func(id string) (hook.Position, error)) (hook.Position, error) {
	start := p.start()
	if start == "" {
		return hook.Position{}, nil
	}

	var position hook.Position
	var err error
	cursor, isPosition := strings.CutPrefix(start, positionPrefix)
	if isPosition {
		position, err = cursorCodec.ParsePosition(cursor)
	} else {
		position, err = find(start)
	}

	code := hook.CodeOf(err)
	if code == hook.CodeNotFound || code == hook.CodeInvalid {
		return hook.Position{}, errIterator
	}
	if err != nil {
		return hook.Position{}, err
	}
	return position, nil
}

// Sorting has the query parameters of a list whose order can be chosen.
// It is exported because huma only reads an embedded struct whose type is exported.
type Sorting struct {
	Paging
	Order string `query:"order" enum:"ascending,descending"`
}

// readsDescending reports whether the items must be read in descending order, for a list that ascends by default.
// A previous page is read against the order of the list.
func (s *Sorting) readsDescending() bool {
	listDescends := s.Order == "descending"
	return listDescends != s.isBackwards()
}

type listResponse[View any] struct {
	Data         []View  `json:"data"`
	Iterator     *string `json:"iterator"`
	PrevIterator *string `json:"prevIterator"`
	Done         bool    `json:"done"`
}

// newPage shows as many of the items as fit in a response. The items are in the order in which they were read,
// so a previous page is reversed here.
func newPage[Item, View any](
	paging *Paging, found hook.PartialPage[Item], view func(*Item) View, iteratorOf func(*Item) string,
) *listResponse[View] {
	withinLimit := found.Items[:min(len(found.Items), paging.Limit)]
	views := rest.FitPage(withinLimit, view)
	allAreShown := len(views) == len(found.Items)

	var first, last string
	if len(views) > 0 {
		first = iteratorOf(found.Items[0])
		last = iteratorOf(found.Items[len(views)-1])
	}
	// A search may stop before its page is full. The next page then starts where the search stopped.
	stoppedEarly := found.HasMore && len(views) < paging.Limit && found.Next != (hook.Position{})
	if allAreShown && stoppedEarly {
		last = iteratorAt(found.Next)
	}
	if paging.isBackwards() {
		slices.Reverse(views)
		first, last = last, first
	}

	page := &listResponse[View]{Data: views, Iterator: rest.OrNull(last), Done: allAreShown && !found.HasMore}
	if first != "" {
		page.PrevIterator = new(backwardsPrefix + first)
	}
	return page
}

// ordering says how to sort a list that is in memory.
type ordering[Item any] struct {
	id func(*Item) string
	// key returns a unique text by which the items are sorted. An iterator contains the key, so it stays valid after
	// its item is deleted.
	key        func(*Item) string
	descending bool
}

// numberKey writes a number that is not negative so that it sorts as text.
func numberKey(number int64) string { return fmt.Sprintf("%019d", number) }

// startKey converts an iterator to a sort key. The page starts after this key. The key is "" for the first page.
func (o ordering[Item]) startKey(start string, items []*Item) (string, error) {
	if start == "" {
		return "", nil
	}
	for _, item := range items {
		if o.id(item) == start {
			return o.key(item), nil
		}
	}

	cursor, isPosition := strings.CutPrefix(start, positionPrefix)
	if !isPosition {
		return "", errIterator
	}
	key, err := cursorCodec.ParseKey(cursor)
	if err != nil || key == "" {
		return "", errIterator
	}
	return key, nil
}

// newSortedPage is [newPage] for a short list whose items are all in memory, in any order.
func newSortedPage[Item, View any](
	paging *Paging, items []*Item, view func(*Item) View, order ordering[Item],
) (*listResponse[View], error) {
	startKey, err := order.startKey(paging.start(), items)
	if err != nil {
		return nil, err
	}
	compareKeys := strings.Compare
	if order.descending != paging.isBackwards() {
		compareKeys = func(a, b string) int { return strings.Compare(b, a) }
	}

	var remaining hook.PartialPage[Item]
	keys := map[*Item]string{}
	for _, item := range items {
		keys[item] = order.key(item)
		if startKey == "" || compareKeys(keys[item], startKey) > 0 {
			remaining.Items = append(remaining.Items, item)
		}
	}
	slices.SortFunc(remaining.Items, func(a, b *Item) int { return compareKeys(keys[a], keys[b]) })

	iteratorOf := func(item *Item) string { return positionPrefix + cursorCodec.Cursor(keys[item]) }
	return newPage(paging, remaining, view, iteratorOf), nil
}
