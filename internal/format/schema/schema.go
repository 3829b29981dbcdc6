// Package schema checks an event's data against the JSON Schema in its catalog entry.
package schema

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Schema is a compiled JSON Schema, of draft 2020-12 unless it names another or can only mean draft 7.
// It is safe for concurrent use.
type Schema struct{ checkers sync.Pool }

// location is the address under which a schema is compiled.
const location = "arauto:///schema"

// checker is for one check at a time, since the validator can pass its patterns no deadline.
type checker struct {
	compiled *jsonschema.Schema
	deadline time.Time
}

// Compile reads valid JSON. A $ref may point only inside it.
func Compile(text []byte) (*Schema, error) {
	first, err := newChecker(text)
	if err != nil {
		return nil, err
	}
	s := new(Schema)
	s.checkers.New = func() any {
		another, _ := newChecker(text) // it has compiled before
		return another
	}
	s.checkers.Put(first)
	return s, nil
}

func newChecker(text []byte) (_ *checker, err error) {
	c := new(checker)
	tree := strictjson.Tree(text)
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	if impliesDraft7(tree) {
		compiler.DefaultDraft(jsonschema.Draft7)
	}
	for _, format := range formats() {
		compiler.RegisterFormat(format)
	}
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return compilePattern(source, &c.deadline) })
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	if err := compiler.AddResource(location, tree); err != nil {
		return nil, err
	}
	if c.compiled, err = compiler.Compile(location); err == nil {
		return c, nil
	}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, hook.Invalid("schema", "refers to %q; a $ref may point only inside the schema", hook.Printable(remote.URL, hook.MaxNameBytes))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain(hook.CodeInvalid, "schema", invalid.Err)
	}
	return nil, hook.Invalid("schema", "%s", hook.Printable(err.Error(), hook.MaxNameBytes))
}

// Check returns a refusal whose field is the path, under field, of the first value that breaks the schema.
func (s *Schema) Check(field string, data []byte) (err error) {
	defer func() {
		if stopped := recover(); stopped != nil {
			costly, ok := stopped.(costlyPattern)
			if !ok {
				panic(stopped)
			}
			err = hook.Errorf(hook.CodeSchemaViolation, "holds text that takes too long to match against the pattern %s", hook.Printable(string(costly), hook.MaxNameBytes)).WithField(field)
		}
	}()
	c, tree := s.checkers.Get().(*checker), strictjson.Tree(data)
	defer s.checkers.Put(c)
	c.deadline = time.Now().Add(checkTimeout)
	return explain(hook.CodeSchemaViolation, field, c.compiled.Validate(tree))
}

var english = message.NewPrinter(language.English)

// hasBranches reports whether a fault's causes are alternatives, of which any one alone would mislead.
func hasBranches(fault *jsonschema.ValidationError) bool {
	switch fault.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return true
	}
	return false
}

func explain(code hook.Code, field string, err error) error {
	fault, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	path, text := describe(fault)
	return hook.Errorf(code, "%s", hook.Printable(text, hook.MaxNameBytes)).WithField(strictjson.FieldName(append([]string{field}, path...)))
}

// describe returns the path of the first value at fault, and what is wrong with it.
func describe(fault *jsonschema.ValidationError) (path []string, text string) {
	for len(fault.Causes) > 0 && !hasBranches(fault) {
		// The library finds them in no fixed order.
		fault = slices.MinFunc(fault.Causes, func(a, b *jsonschema.ValidationError) int {
			return slices.Compare(a.InstanceLocation, b.InstanceLocation)
		})
	}
	path = fault.InstanceLocation
	if required, ok := fault.ErrorKind.(*kind.Required); ok {
		return append(slices.Clone(path), required.Missing[0]), "is required"
	}
	if len(fault.Causes) == 0 {
		return path, fault.ErrorKind.LocalizedString(english)
	}
	// No more is shown than fits in a message, however many alternatives a schema has.
	for i := 0; i < len(fault.Causes) && len(text) <= hook.MaxNameBytes; i++ {
		inner, reason := describe(fault.Causes[i])
		if len(inner) > len(path) {
			reason = strictjson.FieldName(inner[len(path):]) + ": " + reason
		}
		text += "; or " + reason
	}
	return path, strings.TrimPrefix(text, "; or ")
}
