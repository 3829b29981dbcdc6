package svix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/api/rest"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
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

// A search that ends early, short of any item, says where with this prefix.
const scanned, scannedPrefix = rest.List("svix"), "at_"

// listOf shows some items in the order that they were read in, or for a page that runs backwards in the reverse.
func listOf[Item, View any](paging *Paging, found store.Stretch[Item], view func(*Item) View, id func(*Item) string) *listResponse[View] {
	page := &listResponse[View]{Data: rest.Fit(found.Items[:min(len(found.Items), paging.Limit)], view)}
	var first, last string
	if len(page.Data) > 0 {
		first, last = id(found.Items[0]), id(found.Items[len(page.Data)-1])
	}
	isWhole := len(page.Data) == len(found.Items)
	if page.Done = isWhole && !found.HasMore; isWhole && found.HasMore && len(page.Data) < paging.Limit && found.Next != (store.Position{}) {
		last = scannedPrefix + scanned.Cursor(rest.PlaceText(found.Next))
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
func (p *Paging) place(find func(id string) (store.Position, error)) (place store.Position, err error) {
	past, _ := p.past()
	if cursor, isScanned := strings.CutPrefix(past, scannedPrefix); isScanned {
		place, err = scanned.Place(cursor)
	} else if past != "" {
		place, err = find(past)
	}
	if code := hook.CodeOf(err); code == hook.CodeNotFound || code == hook.CodeInvalid {
		err = errIterator
	}
	return place, err
}

// listAll is listOf for a short list that is in memory whole, in its order.
func listAll[Item, View any](paging *Paging, items []*Item, view func(*Item) View, id func(*Item) string) (*listResponse[View], error) {
	past, isBackwards := paging.past()
	if isBackwards {
		slices.Reverse(items)
	}
	at := slices.IndexFunc(items, func(item *Item) bool { return id(item) == past })
	if past != "" && at < 0 {
		return nil, errIterator
	}
	return listOf(paging, store.Stretch[Item]{Page: store.Page[Item]{Items: items[at+1:]}}, view, id), nil
}
