package rest

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Paging is the parameters of every list.
type Paging struct {
	Cursor string `query:"cursor" doc:"Where the last page said to go on from."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
}

// List names a kind of list, so that one's cursor is refused by another.
type List string

// Cursor makes the cursor that goes on after a position.
func (l List) Cursor(position string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(string(l) + ":" + position))
}

// Position reads a cursor. No cursor is the position "".
func (l List) Position(cursor string) (string, error) {
	if cursor == "" {
		return "", nil
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	position, ours := strings.CutPrefix(string(text), string(l)+":")
	if err != nil || !ours || hook.CheckName("cursor", position) != nil {
		return "", errForeignCursor()
	}
	return position, nil
}

// Number reads a cursor whose position is a positive number. No cursor is 0.
func (l List) Number(cursor string) (int64, error) {
	position, err := l.Position(cursor)
	if position == "" {
		return 0, err
	}
	number, err := strconv.ParseInt(position, 10, 62)
	if err != nil || number < 1 {
		return 0, errForeignCursor()
	}
	return number, nil
}

// Moment reads a cursor whose position is a time. No cursor is the zero time.
func (l List) Moment(cursor string) (time.Time, error) {
	micros, err := l.Number(cursor)
	if micros == 0 {
		return time.Time{}, err
	}
	return time.UnixMicro(micros), nil
}

// MomentCursor makes the cursor that [List.Moment] reads.
func (l List) MomentCursor(position time.Time) string {
	return l.Cursor(strconv.FormatInt(position.UnixMicro(), 10))
}

func errForeignCursor() error { return hook.Invalid("cursor", "is not a cursor that this list gave") }

// Fit returns views of as many of the first items as fit in a page, and of at least one.
func Fit[Item, View any](items []*Item, view func(*Item) View) []View {
	const wrapperBytes = 1 << 10
	views, size := make([]View, 0, len(items)), byteCount(wrapperBytes)
	for _, item := range items {
		next := view(item)
		if _ = Encode(&size, next); size > hook.MaxPageBytes && len(views) > 0 {
			break
		}
		views = append(views, next)
	}
	return views
}

type byteCount int

func (c *byteCount) Write(written []byte) (int, error) {
	*c += byteCount(len(written))
	return len(written), nil
}

// lostPlus is an offset whose + has arrived as a space, because the caller did not escape it.
var lostPlus = regexp.MustCompile(` (\d\d(:?\d\d)?( [A-Z]+)?)$`)

// ParseTime reads a query parameter, which is zero if absent.
func ParseTime(field, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := hook.ParseTime(lostPlus.ReplaceAllString(text, "+$1"))
	if err != nil {
		return parsed, hook.Invalid(field, "%s", err)
	}
	return parsed, nil
}

// SplitList reads a query parameter that may be repeated, or hold several values with commas between.
func SplitList(values []string) (split []string) {
	for _, value := range values {
		for part := range strings.SplitSeq(value, ",") {
			if part = strings.TrimSpace(part); part != "" {
				split = append(split, part)
			}
		}
	}
	return split
}

// Place reads a cursor whose position is an id, with or without a time. No cursor is the start.
func (l List) Place(cursor string) (place hook.Position, _ error) {
	position, err := l.Position(cursor)
	if position == "" {
		return place, err
	}
	id, micros, hasTime := strings.Cut(position, ".")
	if place.ID, err = strconv.ParseInt(id, 10, 62); err == nil && hasTime {
		var at int64
		at, err = strconv.ParseInt(micros, 10, 60)
		place.At = time.UnixMicro(max(1, at))
	}
	if err != nil || place.ID < 0 || place == (hook.Position{}) {
		return place, errForeignCursor()
	}
	return place, nil
}

// PlaceText returns the position that [List.Place] reads.
func PlaceText(place hook.Position) string {
	if place.At.IsZero() {
		return strconv.FormatInt(place.ID, 10)
	}
	return fmt.Sprintf("%d.%d", place.ID, place.At.UnixMicro())
}

// ParsePeriod reads the query parameters since and until.
func ParsePeriod(since, until string) (period hook.Period, err error) {
	if period.Since, err = ParseTime("since", since); err == nil {
		period.Until, err = ParseTime("until", until)
	}
	return period, err
}
