package hook

import (
	"maps"
	"slices"
	"strings"
)

// Headers are sent with each of a webhook's requests. The names keep the letter case in which they were given.
type Headers map[string]string

// ParseHeaders reads lines of "Name: value", and skips blank lines.
func ParseHeaders(lines []string) (Headers, error) {
	headers := Headers{}
	for i, line := range lines {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, hasColon := strings.Cut(line, ":")
		if !hasColon {
			return nil, Invalid("headers", "number %d is not like Name: value", i+1)
		}
		name = strings.TrimSpace(name)
		if headers[name] != "" {
			return nil, Invalid(HeaderField(name), "is given twice")
		}
		headers[name] = strings.TrimSpace(value)
	}
	return headers, nil
}

// String is the form that [ParseHeaders] reads.
func (h Headers) String() string {
	lines := h.Names()
	for i, name := range lines {
		lines[i] += ": " + h[name]
	}
	return strings.Join(lines, "\n")
}

// Names returns the names in order.
func (h Headers) Names() []string { return slices.Sorted(maps.Keys(h)) }

// Get returns a header's value. It ignores the letter case of the name.
func (h Headers) Get(name string) string {
	for own, value := range h {
		if strings.EqualFold(own, name) {
			return value
		}
	}
	return ""
}

// Replace sets a header, and removes any whose name differs from it only in case.
func (h Headers) Replace(name, value string) {
	maps.DeleteFunc(h, func(other, _ string) bool { return strings.EqualFold(other, name) })
	h[name] = value
}

func (h Headers) check() error {
	if len(h) > MaxHeaders {
		return tooMany("headers", "headers", len(h), MaxHeaders)
	}

	seen := map[string]bool{}
	size := 0
	for _, name := range h.Names() {
		field := HeaderField(name)
		value := h[name]
		size += len(name) + len(value)
		switch {
		case seen[strings.ToLower(name)]:
			return Invalid(field, "is given twice; names ignore letter case")
		case strings.TrimSpace(value) == "":
			return Invalid(field, "needs a value")
		case size > MaxHeaderBytes:
			const message = "are longer together than the limit of %d bytes"
			return Errorf(CodeLimitExceeded, message, MaxHeaderBytes).WithField("headers")
		}
		if err := CheckParameter(field, value); err != nil {
			return err
		}
		seen[strings.ToLower(name)] = true
	}
	return nil
}

// HeaderField names one of a webhook's headers in an error.
func HeaderField(name string) string { return "headers." + Printable(name, MaxNameBytes) }
