package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"time"
)

// parameters is a query string that leaves out what is empty.
type parameters map[string]string

func (p parameters) encode() string {
	values := url.Values{}
	for name, value := range p {
		if value != "" {
			values.Set(name, value)
		}
	}
	return "?" + values.Encode()
}

// within adds the ends of a period that are not zero.
func (p parameters) within(since, until time.Time) parameters {
	for name, end := range map[string]time.Time{"since": since, "until": until} {
		if !end.IsZero() {
			p[name] = end.Format(time.RFC3339Nano)
		}
	}
	return p
}

type page[Item any] struct {
	Data       []Item `json:"data"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// list reads pages as the loop asks for items. An error is the last thing that it yields.
func list[Item any](ctx context.Context, c *Client, path string, filter parameters) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		query := parameters{}
		maps.Copy(query, filter)
		if query["limit"] == "" {
			query["limit"] = "200"
		}
		for more := true; more; {
			found, err := get[page[Item]](ctx, c, path+query.encode())
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range found.Data {
				if !yield(&found.Data[i], nil) {
					return
				}
			}
			query["cursor"], more = found.NextCursor, found.HasMore
		}
	}
}
