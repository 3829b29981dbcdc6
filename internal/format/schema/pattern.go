package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const (
	// maxMatchTime is how long all the matches of one check may take together. A match can backtrack for ever.
	maxMatchTime = 500 * time.Millisecond
	// maxBacktrackingSlots bounds a match's stack to 64 MiB. Each repetition of a group takes about
	// ten slots, so the library's default would reject a few kilobytes of base64 under the usual pattern.
	maxBacktrackingSlots = 8 << 20
)

// pattern is a regular expression in the syntax of ECMA-262, which is what JSON Schema specifies.
type pattern struct {
	compiled *regexp2.Regexp
	// timeSpent is shared by the patterns of one [validator].
	timeSpent *time.Duration
}

// slowPattern is the panic value that aborts a check when a match takes too long. A panic is needed because
// [jsonschema.Regexp] cannot return an error.
type slowPattern struct {
	source string
}

// String implements [jsonschema.Regexp].
func (p *pattern) String() string {
	return p.compiled.String()
}

// MatchString implements [jsonschema.Regexp].
func (p *pattern) MatchString(text string) bool {
	if *p.timeSpent > maxMatchTime {
		panic(slowPattern{source: p.String()})
	}

	started := time.Now()
	matches, err := p.compiled.MatchString(text)
	*p.timeSpent += time.Since(started)
	if err != nil {
		panic(slowPattern{source: p.String()})
	}
	return matches
}

func compilePattern(source string) (*regexp2.Regexp, error) {
	tokens := escapeOrPOSIXClass.FindAllString(source, -1)
	for _, token := range tokens {
		if strings.HasPrefix(token, "[:") {
			return nil, fmt.Errorf("%s is not ECMA-262 syntax: list the characters, as in [A-Za-z]", token)
		}
	}

	compiled, unicodeErr := compileWith(source, regexp2.ECMAScript|regexp2.Unicode)
	if unicodeErr == nil {
		return compiled, nil
	}

	// Without the Unicode flag, ECMA-262 allows needless escapes such as \_, and many schemas have them.
	// But in that mode the escapes listed below match plain letters, which their author never intends.
	for _, token := range tokens {
		if slices.Contains([]string{`\p`, `\P`, `\A`, `\z`, `\Q`, `\x{`}, token) {
			return nil, fmt.Errorf("use the syntax of ECMA-262, as JavaScript does with the u flag: %w", unicodeErr)
		}
	}
	return compileWith(source, regexp2.ECMAScript)
}

// escapeOrPOSIXClass finds the start of each escape, and each class such as [:alpha:].
var escapeOrPOSIXClass = regexp.MustCompile(`(?s)\\x\{|\\.|\[:\^?[a-z]+:\]`)

func compileWith(source string, flags regexp2.RegexOptions) (*regexp2.Regexp, error) {
	compiled, err := regexp2.Compile(source, flags, regexp2.OptionMaxBacktrackingStackSize(maxBacktrackingSlots))
	if err != nil {
		return nil, err
	}
	compiled.MatchTimeout = maxMatchTime
	return compiled, nil
}
