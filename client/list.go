package client

import (
	"context"
	"iter"
	"maps"
	"net/url"
	"strconv"
	"time"
)

// defaultPageSize is the largest page that the server returns.
const defaultPageSize = 200

// parameters are the parameters of a query string. Those with an empty value are not sent.
type parameters map[string]string

// encode returns the query string, with its question mark.
func (p parameters) encode() string {
	values := url.Values{}
	for name, value := range p {
		if value != "" {
			values.Set(name, value)
		}
	}
	return "?" + values.Encode()
}

// timeParameter formats a time for a query string. The zero time is empty, and so is not sent.
func timeParameter(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

// page is the response of every route that returns a list.
type page[Item any] struct {
	Data       []Item `json:"data"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
}

// list returns an iterator that reads a page whenever the loop needs more items. It stops after the first error.
func list[Item any](ctx context.Context, c *Client, path string, filter parameters) iter.Seq2[*Item, error] {
	return func(yield func(*Item, error) bool) {
		query := parameters{}
		maps.Copy(query, filter)
		if query["limit"] == "" {
			query["limit"] = strconv.Itoa(defaultPageSize)
		}

		for {
			current, err := get[page[Item]](ctx, c, path+query.encode())
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range current.Data {
				if !yield(&current.Data[i], nil) {
					return
				}
			}
			if !current.HasMore {
				return
			}
			query["cursor"] = current.NextCursor
		}
	}
}

// getAll returns the items of a route whose list always fits in one page.
func getAll[Item any](ctx context.Context, c *Client, path string) ([]Item, error) {
	only, err := get[page[Item]](ctx, c, path)
	if err != nil {
		return nil, err
	}
	return only.Data, nil
}
