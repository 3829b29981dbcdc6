package store

import (
	"bytes"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// micros is how a time is stored: the zero time is 0.
func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// timeColumn stores a time that may be unset.
type timeColumn time.Time

func asTime(t *time.Time) *timeColumn { return (*timeColumn)(t) }

func (c *timeColumn) Value() (driver.Value, error) { return micros(time.Time(*c)), nil }

func (c *timeColumn) Scan(stored any) error {
	if stored == nil || stored == int64(0) {
		*c = timeColumn{}
		return nil
	}
	return (*instantColumn)(c).Scan(stored)
}

// instantColumn stores a time that is always set, and so may be 1970 itself.
type instantColumn time.Time

func (c *instantColumn) Value() (driver.Value, error) { return time.Time(*c).UnixMicro(), nil }

func (c *instantColumn) Scan(stored any) error {
	count, ok := stored.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", stored)
	}
	*c = instantColumn(time.UnixMicro(count).UTC())
	return nil
}

// linesColumn stores a list of words, one on each line.
type linesColumn[List ~[]Word, Word ~string] struct{ list *List }

func asLines[List ~[]Word, Word ~string](list *List) linesColumn[List, Word] {
	return linesColumn[List, Word]{list}
}

func (c linesColumn[List, Word]) Value() (driver.Value, error) {
	var text strings.Builder
	for _, word := range *c.list {
		text.WriteString(string(word) + "\n")
	}
	return text.String(), nil
}

func (c linesColumn[List, Word]) Scan(stored any) error {
	text, ok := stored.(string)
	if !ok {
		return fmt.Errorf("a list is stored as %T", stored)
	}
	*c.list = List{}
	for line := range strings.Lines(text) {
		*c.list = append(*c.list, Word(strings.TrimSuffix(line, "\n")))
	}
	return nil
}

// digestColumn stores a SHA-256 sum.
type digestColumn hook.KeyDigest

func (c *digestColumn) Value() (driver.Value, error) { return c[:], nil }

func (c *digestColumn) Scan(stored any) error {
	sum, ok := stored.([]byte)
	if !ok || len(sum) != len(c) {
		return fmt.Errorf("a digest is stored as %T of another length", stored)
	}
	copy(c[:], sum)
	return nil
}

// searchColumn stores an org's names in lower case, which SQLite can do only for ASCII.
type searchColumn struct{ org *hook.Org }

func (c searchColumn) Value() (driver.Value, error) {
	return hook.Fold(c.org.Name + " " + c.org.ExternalID), nil
}

func (searchColumn) Scan(any) error { return nil }

// histogramColumn stores the buckets that are not empty. Two such texts joined are their sum.
type histogramColumn hook.Histogram

func (c *histogramColumn) Value() (driver.Value, error) {
	text := make([]byte, 0, 128)
	for bucket, count := range c {
		if count > 0 {
			text = append(strconv.AppendInt(append(strconv.AppendInt(text, int64(bucket), 10), ' '), count, 10), ' ')
		}
	}
	return string(text), nil
}

func (c *histogramColumn) Scan(stored any) error {
	text, _ := stored.(string)
	*c = histogramColumn{}
	for numbers := strings.Fields(text); len(numbers) >= 2; numbers = numbers[2:] {
		bucket, bucketErr := strconv.ParseUint(numbers[0], 10, 8)
		count, err := strconv.ParseInt(numbers[1], 10, 64)
		if err != nil || bucketErr != nil || int(bucket) >= len(c) {
			return fmt.Errorf("a histogram holds %q", numbers[:2])
		}
		c[bucket] += count
	}
	return nil
}

func actorColumns(actor *hook.Actor) []column {
	return []column{{fixed, "actor_type", &actor.Type}, {fixed, "actor_id", &actor.ID}, {fixed, "actor_name", &actor.Name}}
}

// jsonColumn stores a value as JSON, and an empty one as NULL.
type jsonColumn[Value any] struct {
	value   *Value
	isEmpty bool
}

func asJSONMap[Map ~map[string]Value, Value any](value *Map) jsonColumn[Map] {
	return jsonColumn[Map]{value, len(*value) == 0}
}

func asExtras(extras *hook.Extras) jsonColumn[hook.Extras] {
	return jsonColumn[hook.Extras]{extras, extras.IsZero()}
}

func (c jsonColumn[Value]) Value() (driver.Value, error) {
	if c.isEmpty {
		return []byte(nil), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // JSON inside it must come back as it was written
	err := encoder.Encode(c.value)
	return text.Bytes(), err
}

func (c jsonColumn[Value]) Scan(stored any) error {
	if text, _ := stored.([]byte); len(text) > 0 {
		return json.Unmarshal(text, c.value)
	}
	return nil
}

// optionalColumn stores a number that few rows have. Zero is stored as NULL, which takes no room.
type optionalColumn int64

func asOptional(number *int64) *optionalColumn { return (*optionalColumn)(number) }

func (c *optionalColumn) Value() (driver.Value, error) {
	if *c == 0 {
		return (*int64)(nil), nil
	}
	return new(int64(*c)), nil
}

func (c *optionalColumn) Scan(stored any) error {
	number, isNumber := stored.(int64)
	if stored != nil && !isNumber {
		return fmt.Errorf("a number is stored as %T", stored)
	}
	*c = optionalColumn(number)
	return nil
}

// optionalTimeColumn is an [optionalColumn] for a time.
type optionalTimeColumn struct{ *timeColumn }

func asOptionalTime(t *time.Time) optionalTimeColumn { return optionalTimeColumn{asTime(t)} }

func (c optionalTimeColumn) Value() (driver.Value, error) {
	return asOptional(new(micros(time.Time(*c.timeColumn)))).Value()
}
