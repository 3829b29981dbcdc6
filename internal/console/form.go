package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

type form struct {
	url.Values
	Errors map[string]string // by field; "" is the form's as a whole
	status int
}

// Ticked reports whether a field has a value among its several.
func (f form) Ticked(name, value string) bool { return slices.Contains(f.Values[name], value) }

// words splits a field at spaces, line breaks, commas and semicolons.
func (f form) words(name string) []string {
	return strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(f.Get(name)))
}

// Refused reports whether a field whose name has one of the prefixes has an error.
func (f form) Refused(prefixes ...string) bool {
	for name := range f.Errors {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return true
		}
	}
	return false
}

func (f form) text(name string) string { return strings.TrimSpace(f.Get(name)) }

// edited is a field's text, or the stored one if that is what a browser would send back for it.
func (f form) edited(name, stored string) string {
	if f.text(name) == strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stored)) {
		return stored
	}
	return f.text(name)
}

// HasAny reports whether any of the fields is filled in.
func (f form) HasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return f.text(name) != "" })
}

// fill gives the fields their stored values, unless the form has just been posted.
func (v *visit) fill(values map[string]string) {
	for name, value := range values {
		if !v.isPost() {
			v.form.Set(name, value)
		}
	}
}

// whole reads a whole number, and a field left empty as 0.
func (v *visit) whole(name string) (int, error) {
	parsed, err := strconv.ParseUint(cmp.Or(v.form.text(name), "0"), 10, 31)
	if err != nil {
		return 0, v.malformed(name, "whole")
	}
	return int(parsed), nil
}

// json reads a field that may be empty.
func (v *visit) json(name string) ([]byte, error) {
	text := []byte(strings.TrimRightFunc(strings.TrimPrefix(v.form.Get(name), "\ufeff"), unicode.IsSpace))
	if len(text) == 0 {
		return nil, nil
	}
	if fault, isBad := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); isBad {
		before := text[:min(len(text), max(0, int(fault.Offset)-1))]
		return nil, v.malformed(name, "json", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1)
	} else if !utf8.Valid(text) {
		return nil, v.malformed(name, "utf8")
	}
	return bytes.TrimSpace(text), nil
}

// period reads since and until, which are in UTC: the script converts them from and to the visitor's own time.
func (v *visit) period() (period hook.Period, _ error) {
	for name, end := range map[string]*time.Time{"since": &period.Since, "until": &period.Until} {
		text := v.form.text(name)
		if len(text) == len("2006-01-02T15:04") { // a browser leaves out seconds of zero
			text += ":00"
		}
		var err error
		if *end, err = time.Parse("2006-01-02T15:04:05", text); err != nil && text != "" {
			return period, v.malformed(name, "time")
		}
	}
	return period, nil
}

func (v *visit) eventFilter() (hook.EventFilter, error) {
	patterns, patternsErr := service.ParseTypes("type", v.form.words("type"))
	period, err := v.period()
	return hook.EventFilter{ID: v.form.text("event"), Patterns: patterns, Object: hook.Object{ID: v.form.text("object_id")}, Period: period}, cmp.Or(patternsErr, err)
}

// choice describes a select whose options are not messages.
func (v *visit) choice(name string, choices []string, labels map[string]string) field {
	described := (&page{Locale: v.locale(), Form: v.form}).Field(name, choices...)
	described.Labels = labels
	return described
}
