package store

import (
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// digestField stores a SHA-256 sum.
type digestField hook.KeyDigest

func (f *digestField) Value() (driver.Value, error) { return f[:], nil }

func (f *digestField) Scan(stored any) error {
	sum, ok := stored.([]byte)
	if !ok || len(sum) != len(f) {
		return fmt.Errorf("a digest is stored as %T, or has the wrong length", stored)
	}
	copy(f[:], sum)
	return nil
}

// searchField stores an org's names in lower case and without accents, which SQLite can do only for ASCII.
type searchField struct{ org *hook.Org }

func (f searchField) Value() (driver.Value, error) {
	return hook.Fold(f.org.Name + " " + f.org.ExternalID), nil
}

func (searchField) Scan(any) error { return nil }

// histogramField stores each bucket that is not empty as its number and its count.
// Joining two such texts gives the sum of their histograms.
type histogramField hook.Histogram

func (f *histogramField) Value() (driver.Value, error) { return f.text(), nil }

func (f *histogramField) text() string {
	text := make([]byte, 0, 128)
	for bucket, count := range f {
		if count == 0 {
			continue
		}
		text = append(strconv.AppendInt(text, int64(bucket), 10), ' ')
		text = append(strconv.AppendInt(text, count, 10), ' ')
	}
	return string(text)
}

func (f *histogramField) Scan(stored any) error {
	text, _ := stored.(string)
	*f = histogramField{}
	numbers := strings.Fields(text)
	for i := 0; i+1 < len(numbers); i += 2 {
		bucket, bucketErr := strconv.ParseUint(numbers[i], 10, 8)
		count, countErr := strconv.ParseInt(numbers[i+1], 10, 64)
		if bucketErr != nil || countErr != nil || int(bucket) >= len(f) {
			return fmt.Errorf("a histogram holds %q", numbers[i:i+2])
		}
		f[bucket] += count
	}
	return nil
}

func extrasField(extras *hook.Extras) db.Field { return db.JSON(extras, extras.IsZero()) }

func actorColumns(actor *hook.Actor) []db.Column {
	return []db.Column{
		db.Fixed("actor_type", &actor.Type),
		db.Fixed("actor_id", &actor.ID),
		db.Fixed("actor_name", &actor.Name),
	}
}
