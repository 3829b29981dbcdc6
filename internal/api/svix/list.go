package svix

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Paging is exported only because embedding needs it.
type Paging struct {
	Limit    int    `query:"limit" default:"50" minimum:"1" maximum:"250"`
	Iterator string `query:"iterator" doc:"The iterator or the prevIterator of an earlier page."`
}

// past returns what the page starts after, and whether it runs towards the start of the list.
func (p *Paging) past() (position string, isBackwards bool) {
	return strings.CutPrefix(p.Iterator, "-")
}

// Sorting is exported only because embedding needs it.
type Sorting struct {
	Paging
	Order string `query:"order" enum:"ascending,descending"`
}

// descends reports whether the page is to be read in descending order, given the list's own.
func (s *Sorting) descends(usually string) bool {
	_, isBackwards := s.past()
	return cmp.Or(s.Order, usually) == "descending" != isBackwards
}

var errIterator = hook.Invalid("iterator", "is not one of this list's, or what it names is gone")

type listResponse[View any] struct {
	Data         []View  `json:"data"`
	Iterator     *string `json:"iterator"`
	PrevIterator *string `json:"prevIterator"`
	Done         bool    `json:"done"`
}

// An iterator holds a position after this prefix, so that it works even when its item has been deleted.
// Svix's own iterators are the items' ids, so an id is accepted too, for as long as its item exists.
const positionPrefix = "at_"

const positions = rest.List("svix")

func iteratorAt(position hook.Position) string {
	return positionPrefix + positions.PositionCursor(position)
}

// listOf shows some items in the order that they were read in, or for a page that runs backwards in the reverse.
func listOf[Item, View any](paging *Paging, found hook.PartialPage[Item], view func(*Item) View, iterator func(*Item) string) *listResponse[View] {
	page := &listResponse[View]{Data: rest.FitPage(found.Items[:min(len(found.Items), paging.Limit)], view)}
	var first, last string
	if len(page.Data) > 0 {
		first, last = iterator(found.Items[0]), iterator(found.Items[len(page.Data)-1])
	}
	isWhole := len(page.Data) == len(found.Items)
	if page.Done = isWhole && !found.HasMore; isWhole && found.HasMore && len(page.Data) < paging.Limit && found.Next != (hook.Position{}) {
		last = iteratorAt(found.Next)
	}
	if _, isBackwards := paging.past(); isBackwards {
		slices.Reverse(page.Data)
		first, last = last, first
	}
	if page.Iterator = rest.OrNull(last); first != "" {
		page.PrevIterator = new("-" + first)
	}
	return page
}

// place reads an iterator of a search, where find gives the place of the item with an id.
func (p *Paging) place(find func(id string) (hook.Position, error)) (place hook.Position, err error) {
	past, _ := p.past()
	if cursor, isPosition := strings.CutPrefix(past, positionPrefix); isPosition {
		place, err = positions.ParsePosition(cursor)
	} else if past != "" {
		place, err = find(past)
	}
	if code := hook.CodeOf(err); code == hook.CodeNotFound || code == hook.CodeInvalid {
		err = errIterator
	}
	return place, err
}

// ordering says how a list that is in memory is sorted.
type ordering[Item any] struct {
	id func(*Item) string
	// key is unique, and sorts as text. It outlives its item in an iterator.
	key        func(*Item) string
	descending bool
}

// numberKey writes a number that is not negative so that it sorts as text.
func numberKey(number int64) string { return fmt.Sprintf("%019d", number) }

// pastKey returns the key that a page starts after, or "" for the first page.
func (o ordering[Item]) pastKey(past string, items []*Item) (string, error) {
	if past == "" {
		return "", nil
	}
	for _, item := range items {
		if o.id(item) == past {
			return o.key(item), nil
		}
	}
	cursor, isPosition := strings.CutPrefix(past, positionPrefix)
	key, err := positions.ParseKey(cursor)
	if !isPosition || err != nil || key == "" {
		return "", errIterator
	}
	return key, nil
}

// listAll is listOf for a short list that is in memory whole.
func listAll[Item, View any](paging *Paging, items []*Item, view func(*Item) View, order ordering[Item]) (*listResponse[View], error) {
	past, isBackwards := paging.past()
	pastKey, err := order.pastKey(past, items)
	if err != nil {
		return nil, err
	}
	direction := 1
	if order.descending != isBackwards {
		direction = -1
	}
	type keyed struct {
		key  string
		item *Item
	}
	var remaining []keyed
	for _, item := range items {
		key := order.key(item)
		if pastKey == "" || cmp.Compare(key, pastKey) == direction {
			remaining = append(remaining, keyed{key, item})
		}
	}
	slices.SortFunc(remaining, func(a, b keyed) int { return direction * cmp.Compare(a.key, b.key) })

	var found hook.PartialPage[Item]
	for _, next := range remaining {
		found.Items = append(found.Items, next.item)
	}
	iterator := func(item *Item) string { return positionPrefix + positions.Cursor(order.key(item)) }
	return listOf(paging, found, view, iterator), nil
}
