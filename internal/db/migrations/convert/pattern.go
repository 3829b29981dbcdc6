package convert

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2/v2"
)

// re2Class matches a class such as [[:alpha:]] or [^]a], which ECMA-262 would end at its first ].
var re2Class = regexp.MustCompile(`\[:\^?[a-z]+:\]|\[\^?\]`)

// convertPattern returns an ECMA-262 regular expression that matches what a schema's pattern matched in format 2.
func convertPattern(source string) string {
	_, err := regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	isStrictECMA := err == nil

	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return spellOutLookalikes(source, isStrictECMA)
	}
	// Format 2 read a pattern as ECMA-262 wherever that was possible, except for the classes of RE2.
	if isStrictECMA && !re2Class.MatchString(source) {
		return source
	}
	if differsOnlyInEscapes(source) {
		return source
	}

	writer := &ecmaWriter{properties: propertiesIn(source)}
	writer.write(tree)
	return writer.String()
}

var (
	// sharedEscape matches the escapes that mean the same in RE2 and in ECMA-262 without its Unicode flag.
	sharedEscape = regexp.MustCompile(`\\[[:punct:] dDwWbBnrtf]`)
	// plainClass matches a class of characters that has no escapes and no brackets inside.
	plainClass = regexp.MustCompile(`\[[^\[\]\\]+\]`)
)

// differsOnlyInEscapes reports whether an RE2 pattern can stay as it is, as ^\d+\-\d+$ can. Format 3 still accepts
// needless escapes. A dot outside a class cannot stay, because only RE2's dot matches a carriage return.
func differsOnlyInEscapes(source string) bool {
	if re2Class.MatchString(source) {
		return false
	}
	if _, err := regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		return false
	}
	rest := sharedEscape.ReplaceAllString(source, "x")
	rest = plainClass.ReplaceAllString(rest, "x")
	rest = strings.ReplaceAll(rest, "(?:", "(")
	return !strings.ContainsAny(rest, `\.`) && !strings.Contains(rest, "(?")
}

var escapeOrPOSIXClass = regexp.MustCompile(`(?s)\\x\{|\\.|\[:\^?[a-z]+:\]`)

// spellOutLookalikes converts a pattern that RE2 could not read. Format 2 read anything in it that looks like RE2's
// syntax as plain characters. Format 3 rejects such text as a likely mistake, so the characters are written plainly.
func spellOutLookalikes(source string, isStrictECMA bool) string {
	return escapeOrPOSIXClass.ReplaceAllStringFunc(source, func(found string) string {
		if strings.HasPrefix(found, "[:") {
			return `[\x3a` + found[2:]
		}
		if !isStrictECMA && slices.Contains([]string{`\A`, `\z`, `\Q`, `\p`, `\P`, `\x{`}, found) {
			return fmt.Sprintf(`\x%02x`, found[1]) + found[2:]
		}
		return found
	})
}

// ecmaWriter writes a parsed RE2 pattern in the syntax of ECMA-262.
type ecmaWriter struct {
	strings.Builder
	// properties are the Unicode classes that the pattern names. The parser turns each into hundreds
	// of ranges, and the writer uses the name again to keep the result short.
	properties []property
}

// fixedSyntax has the text of each operator that takes no operand.
var fixedSyntax = map[syntax.Op]string{
	syntax.OpNoMatch:        `[^\s\S]`,
	syntax.OpEmptyMatch:     `(?:)`,
	syntax.OpAnyCharNotNL:   `[^\n]`,
	syntax.OpAnyChar:        `[\s\S]`,
	syntax.OpBeginLine:      `(?<![^\n])`,
	syntax.OpEndLine:        `(?![^\n])`,
	syntax.OpBeginText:      `^`,
	syntax.OpEndText:        `$`,
	syntax.OpWordBoundary:   `\b`,
	syntax.OpNoWordBoundary: `\B`,
}

func (w *ecmaWriter) write(node *syntax.Regexp) {
	switch node.Op {
	case syntax.OpLiteral:
		for _, letter := range node.Rune {
			w.writeLetter(letter, node.Flags&syntax.FoldCase != 0)
		}
	case syntax.OpCharClass:
		w.writeClass(node.Rune)
	case syntax.OpCapture:
		w.writeGroup(node.Sub[0])
	case syntax.OpStar, syntax.OpPlus, syntax.OpQuest, syntax.OpRepeat:
		w.writeRepetition(node)
	case syntax.OpConcat:
		for _, part := range node.Sub {
			if part.Op == syntax.OpAlternate {
				w.writeGroup(part)
			} else {
				w.write(part)
			}
		}
	case syntax.OpAlternate:
		for i, choice := range node.Sub {
			if i > 0 {
				w.WriteString("|")
			}
			w.write(choice)
		}
	default:
		w.WriteString(fixedSyntax[node.Op])
	}
}

func (w *ecmaWriter) writeGroup(node *syntax.Regexp) {
	w.WriteString("(?:")
	w.write(node)
	w.WriteString(")")
}

// writeRepetition ignores whether the repetition is lazy, because a schema only asks whether there is a match.
func (w *ecmaWriter) writeRepetition(node *syntax.Regexp) {
	repeated := node.Sub[0]
	if isAtom(repeated) {
		w.write(repeated)
	} else {
		w.writeGroup(repeated)
	}

	switch {
	case node.Op == syntax.OpStar:
		w.WriteString("*")
	case node.Op == syntax.OpPlus:
		w.WriteString("+")
	case node.Op == syntax.OpQuest:
		w.WriteString("?")
	case node.Max == node.Min:
		fmt.Fprintf(&w.Builder, "{%d}", node.Min)
	case node.Max < 0:
		fmt.Fprintf(&w.Builder, "{%d,}", node.Min)
	default:
		fmt.Fprintf(&w.Builder, "{%d,%d}", node.Min, node.Max)
	}
}

// isAtom reports whether a node can be repeated without a group around it.
func isAtom(node *syntax.Regexp) bool {
	switch node.Op {
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCapture:
		return true
	case syntax.OpLiteral:
		return len(node.Rune) == 1
	}
	return false
}

// writeLetter writes a class of all the letter's cases if case is ignored, because a schema's pattern has no flags.
func (w *ecmaWriter) writeLetter(letter rune, ignoresCase bool) {
	if !ignoresCase || unicode.SimpleFold(letter) == letter {
		w.WriteString(escapeLetter(letter))
		return
	}
	w.WriteString("[" + escapeLetter(letter))
	for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
		w.WriteString(escapeLetter(other))
	}
	w.WriteString("]")
}

func (w *ecmaWriter) writeClass(letters runeRanges) {
	if len(letters) == 0 {
		w.WriteString(fixedSyntax[syntax.OpNoMatch])
		return
	}

	w.WriteString("[")
	if letters[len(letters)-1] == unicode.MaxRune && len(letters.inverse()) > 0 {
		w.WriteString("^")
		letters = letters.inverse()
	}

	rest := letters
	for _, named := range w.properties {
		if len(named.letters.without(letters)) == 0 {
			w.WriteString(named.text)
			rest = rest.without(named.letters)
		}
	}
	for bounds := range slices.Chunk(rest, 2) {
		w.WriteString(escapeClassLetter(bounds[0]))
		if bounds[1] > bounds[0] {
			w.WriteString("-" + escapeClassLetter(bounds[1]))
		}
	}
	w.WriteString("]")
}

func escapeLetter(letter rune) string {
	switch {
	case strings.ContainsRune(`^$\.*+?()[]{}|`, letter):
		return `\` + string(letter)
	case letter >= ' ' && letter <= '~':
		return string(letter)
	}
	return fmt.Sprintf(`\u{%x}`, letter)
}

func escapeClassLetter(letter rune) string {
	switch letter {
	case '-':
		return `\-`
	case ':':
		return `\x3a` // With a plain colon, the class could look like [:alpha:].
	}
	return escapeLetter(letter)
}

// property is a Unicode class, with its name in the syntax of ECMA-262.
type property struct {
	text    string
	letters runeRanges
}

var propertyName = regexp.MustCompile(`\\[pP](?:\{\^?(\w+)\}|(\w))`)

// propertiesIn returns the general categories and the scripts that an RE2 pattern names.
func propertiesIn(source string) []property {
	var properties []property
	for _, found := range propertyName.FindAllStringSubmatch(source, -1) {
		name := found[1] + found[2]
		parsed, err := syntax.Parse(`\p{`+name+`}`, syntax.Perl)
		if err != nil || parsed.Op != syntax.OpCharClass {
			continue
		}

		named := property{letters: parsed.Rune}
		switch {
		case unicode.Categories[name] != nil:
			named.text = `\p{` + name + `}`
		case unicode.Scripts[name] != nil:
			named.text = `\p{Script=` + name + `}`
		default:
			continue
		}
		if !slices.ContainsFunc(properties, func(known property) bool { return known.text == named.text }) {
			properties = append(properties, named)
		}
	}
	return properties
}

// runeRanges is a set of characters in the form that regexp/syntax uses: the first and last of each range, in order.
type runeRanges []rune

func (r runeRanges) inverse() runeRanges {
	return runeRanges{0, unicode.MaxRune}.without(r)
}

func (r runeRanges) without(removed runeRanges) runeRanges {
	var rest runeRanges
	for kept := range slices.Chunk(r, 2) {
		first := kept[0]
		last := kept[1]
		for gap := range slices.Chunk(removed, 2) {
			if gap[1] < first || gap[0] > last {
				continue
			}
			if gap[0] > first {
				rest = append(rest, first, gap[0]-1)
			}
			first = gap[1] + 1
		}
		if first <= last {
			rest = append(rest, first, last)
		}
	}
	return rest
}
