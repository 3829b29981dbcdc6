package schema

import (
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// checkTimeout is for all the matches of one check, and for each alone.
const checkTimeout = 500 * time.Millisecond

// pattern is a regular expression of ECMA-262, as JSON Schema asks, or of RE2, which stored schemas
// may use. Either may be nil. RE2 cannot backtrack, so it goes first wherever the two agree.
type pattern struct {
	source string
	ecma   *regexp2.Regexp
	re2    *regexp.Regexp
	// deadline is that of the check under way.
	deadline *time.Time
}

// costlyPattern is the panic that ends a check, since the validator gives a match no way to fail.
type costlyPattern string

// re2Class is a class such as [[:alpha:]] or [^]a], which ECMA-262 would end at its first ].
var re2Class = regexp.MustCompile(`\[:\^?[a-z]+:\]|\[\^?\]`)

func compilePattern(source string, deadline *time.Time) (jsonschema.Regexp, error) {
	re2, _ := regexp.Compile(source)
	ecma, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if re2 != nil && (ecma == nil || re2Class.MatchString(source)) {
		return &pattern{source: source, re2: re2, deadline: deadline}, nil
	}
	if err != nil { // without the u flag, JavaScript allows needless escapes such as \_
		if strings.Contains(strings.ToLower(source), `\p{`) { // which would then read as a plain p
			return nil, err
		}
		if ecma, err = regexp2.Compile(source, regexp2.ECMAScript); err != nil {
			return nil, err
		}
	}
	ecma.MatchTimeout = checkTimeout
	return &pattern{source, ecma, re2, deadline}, nil
}

func (p *pattern) String() string { return p.source }

// isDisputed reports whether the two dialects differ on whether \s or . matches a character.
func isDisputed(r rune) bool {
	return r == '\r' || r == '\v' || r == '\ufeff' || r > unicode.MaxASCII && unicode.IsSpace(r)
}

func (p *pattern) MatchString(text string) bool {
	if p.ecma != nil && (p.re2 == nil || strings.ContainsFunc(text, isDisputed)) {
		if p.deadline.IsZero() || time.Now().Before(*p.deadline) {
			if matches, err := p.ecma.MatchString(text); err == nil {
				return matches
			}
		}
		if p.re2 == nil {
			panic(costlyPattern(p.source))
		}
	}
	return p.re2.MatchString(text)
}
