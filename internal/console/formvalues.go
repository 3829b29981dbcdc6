package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

// The functions in this file parse the kinds of value that several forms have. Their errors name the field.

// readInt reads a whole number that is not negative. An empty field is 0.
func (v *visit) readInt(name string) (int, error) {
	text := v.form.text(name)
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, v.fieldError(name, "problem.whole")
	}
	return int(number), nil
}

// readInt64 is like [visit.readInt], but accepts any number that an id can have.
func (v *visit) readInt64(name string) (int64, error) {
	text := v.form.text(name)
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, v.fieldError(name, "problem.whole")
	}
	return int64(number), nil
}

// readDecimal reads a number that is not negative, written with the decimal mark of the visitor's language.
// An empty field is 0.
func (v *visit) readDecimal(name string) (float64, error) {
	text := v.form.text(name)
	mark := v.decimalMark()

	// The other mark either groups thousands or is a typing mistake. A guess could be wrong by a factor of 1,000.
	hasOtherCharacters := strings.Trim(text, "0123456789"+mark) != ""
	number, err := strconv.ParseFloat("0"+strings.Replace(text, mark, ".", 1), 64)
	if err != nil || hasOtherCharacters {
		return 0, hook.Invalid(name, "must be a number")
	}
	return number, nil
}

// formatDecimal writes a number in the way that [visit.readDecimal] reads it.
func (v *visit) formatDecimal(number float64) string {
	text := strconv.FormatFloat(number, 'f', -1, 64)
	return strings.Replace(text, ".", v.decimalMark(), 1)
}

func (v *visit) decimalMark() string {
	if v.locale == hook.BrazilianPortuguese {
		return ","
	}
	return "."
}

// readJSON reads a JSON value. An empty field is nil.
func (v *visit) readJSON(name string) ([]byte, error) {
	const byteOrderMark = "\ufeff"

	// Leading white space stays until the end, so that an error's line and column match what the visitor sees.
	typed := strings.TrimPrefix(v.form.Get(name), byteOrderMark)
	text := []byte(strings.TrimRightFunc(typed, unicode.IsSpace))
	if len(text) == 0 {
		return nil, nil
	}

	err := json.Unmarshal(text, new(json.RawMessage))
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		line, column := lineAndColumn(text, int(syntaxErr.Offset)-1)
		return nil, v.fieldError(name, "problem.json", line, column)
	}
	if !utf8.Valid(text) {
		return nil, v.fieldError(name, "problem.utf8")
	}
	return bytes.TrimSpace(text), nil
}

// lineAndColumn converts the index of a byte to a line and a column, which both count from 1.
func lineAndColumn(text []byte, index int) (line, column int) {
	before := text[:min(len(text), max(0, index))]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[lineStart:]) + 1
}

// readTime reads a time in UTC. The script converts it from and to the visitor's time zone.
// An empty field is the zero time.
func (v *visit) readTime(name string) (time.Time, error) {
	text := v.form.text(name)
	if text == "" {
		return time.Time{}, nil
	}
	// A browser leaves out the seconds if they are zero.
	if len(text) == len("2006-01-02T15:04") {
		text += ":00"
	}

	parsed, err := time.Parse("2006-01-02T15:04:05", text)
	if err != nil {
		return time.Time{}, v.fieldError(name, "problem.time")
	}
	return parsed, nil
}

// readPeriod reads the fields "since" and "until".
func (v *visit) readPeriod() (hook.Period, error) {
	since, err := v.readTime("since")
	if err != nil {
		return hook.Period{}, err
	}
	until, err := v.readTime("until")
	if err != nil {
		return hook.Period{}, err
	}
	return hook.Period{Since: since, Until: until}, nil
}

// readEventFilter reads the fields that select events. The lists of events and deliveries share them with jobs.
func (v *visit) readEventFilter() (hook.EventFilter, error) {
	patterns, err := service.ParseTypes("type", v.form.words("type"))
	if err != nil {
		return hook.EventFilter{}, err
	}
	period, err := v.readPeriod()
	if err != nil {
		return hook.EventFilter{}, err
	}
	return v.Feed.Interpret(v.ctx, v.caller, hook.EventFilter{
		ID:       v.form.text("event"),
		Patterns: patterns,
		Object:   hook.Object{ID: v.form.text("object_id")},
		Tag:      v.form.text("tag"),
		Period:   period,
	})
}
