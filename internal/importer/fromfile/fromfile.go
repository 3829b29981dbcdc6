// Package fromfile reads the JSON Lines file that arauto import takes. Each line is an org, a key or a webhook.
package fromfile

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/format/textfile"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/service"
)

const maxLineBytes = 2 << 20

// File is the content of an import file. It is grouped by org, so the file's lines may come in any order.
type File struct {
	Tenants []*service.Tenant
	// Rejected has the lines that could not be read.
	Rejected []service.LineResult
}

// reader is the state of one call of [Read].
type reader struct {
	file File
	// tenants maps each explicit org name, such as id:7 or external:acme, to its tenant.
	tenants map[hook.OrgName]*service.Tenant
	// firstLines maps each value that must be unique in the file to the line on which it first appeared.
	firstLines map[uniqueValue]int
	// rejectedOrgs maps each name on a rejected org line to the number of that line.
	rejectedOrgs map[hook.OrgName]int
	// firstDoubtfulLine is the first rejected line that may describe an org, or 0 if there is none.
	// It is not always possible to tell which org such a line is about.
	firstDoubtfulLine int
}

// Read reads an import file. It returns an error only if the file as a whole cannot be read.
// An error in one line goes to [File.Rejected].
func Read(input io.Reader) (*File, error) {
	r := &reader{
		tenants:      map[hook.OrgName]*service.Tenant{},
		firstLines:   map[uniqueValue]int{},
		rejectedOrgs: map[hook.OrgName]int{},
	}

	// Keys and webhooks are read in a second pass, when every org is known.
	type deferredLine struct {
		line textfile.Line
		read func(textfile.Line) error
	}
	var deferred []deferredLine
	isEmpty := true

	for line, err := range textfile.Lines(input, maxLineBytes) {
		if err != nil {
			return nil, err
		}
		isEmpty = false

		kind, err := kindOf(line.Text)
		if err != nil {
			r.rejectDoubtful(line, err)
			continue
		}
		switch kind {
		case "org":
			if err := r.readOrg(line); err != nil {
				r.rejectDoubtful(line, err)
				r.rememberRejectedOrg(line)
			}
		case "key":
			deferred = append(deferred, deferredLine{line, r.readKey})
		case "webhook":
			deferred = append(deferred, deferredLine{line, r.readWebhook})
		}
	}
	if isEmpty {
		return nil, errors.New("the file is empty")
	}

	for _, next := range deferred {
		if err := next.read(next.line); err != nil {
			r.reject(next.line, err)
		}
	}
	r.file.Tenants = withIDsFirst(r.file.Tenants)
	return &r.file, nil
}

// kindOf returns "org", "key" or "webhook".
func kindOf(text []byte) (string, error) {
	var head struct {
		Kind string `json:"kind"`
	}
	err := strictjson.DecodeSome(text, &head)
	if hook.CodeOf(err) == hook.CodeMalformed {
		return "", fmt.Errorf("%w; each line must be one whole JSON object", err)
	}
	if err != nil {
		return "", err
	}

	kind := strings.ToLower(head.Kind)
	if err := hook.CheckOneOf("kind", kind, "org", "key", "webhook"); err != nil {
		return "", err
	}
	return kind, nil
}

// withIDsFirst moves the orgs that have an explicit id to the front. They are then created first, so their ids cannot
// be assigned to other new orgs.
func withIDsFirst(tenants []*service.Tenant) []*service.Tenant {
	var withID, withoutID []*service.Tenant
	for _, tenant := range tenants {
		if _, ok := tenant.Name.ID(); ok {
			withID = append(withID, tenant)
		} else {
			withoutID = append(withoutID, tenant)
		}
	}
	return append(withID, withoutID...)
}

func (r *reader) reject(line textfile.Line, err error) {
	result := service.LineResult{Line: line.Number, Effect: service.Rejected, Err: err}
	r.file.Rejected = append(r.file.Rejected, result)
}

// rejectDoubtful rejects a line that describes an org, or might have been meant to.
func (r *reader) rejectDoubtful(line textfile.Line, err error) {
	r.reject(line, err)
	if r.firstDoubtfulLine == 0 {
		r.firstDoubtfulLine = line.Number
	}
}

// uniqueValue is a value of a field that no two lines of one kind may share.
type uniqueValue struct {
	kind  string
	field string
	value string
	// org is set if the value only has to be unique within one org.
	org hook.OrgName
}

// requireUnique records that a line has a value. It returns an error if an earlier line had the same value.
func (r *reader) requireUnique(line textfile.Line, value uniqueValue) error {
	if first, ok := r.firstLines[value]; ok {
		return hook.Invalid(value.field, "repeats line %d", first)
	}
	r.firstLines[value] = line.Number
	return nil
}

// tenant returns the tenant with the given name. It adds the tenant to the file if the name is new.
func (r *reader) tenant(name hook.OrgName) *service.Tenant {
	explicit := name.Explicit()
	if known, ok := r.tenants[explicit]; ok {
		return known
	}

	tenant := &service.Tenant{Name: explicit, WrittenName: name}
	r.tenants[explicit] = tenant
	r.file.Tenants = append(r.file.Tenants, tenant)
	return tenant
}
