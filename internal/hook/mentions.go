package hook

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Mentions reports whether the event's data holds a text. Letter case and accents do not matter, and nor do
// JSON's escapes on either side. The text may be copied from indented JSON, although the data is stored compact.
func (e *Event) Mentions(text string) bool { return Mentions(e.Data, text) }

// Mentions is [Event.Mentions] for any data, which need not be valid JSON.
func Mentions(data []byte, text string) bool {
	wanted := searchForms(text)

	// A string in the data may itself hold JSON, whose escapes are then escaped again.
	const levels = 2
	for range levels {
		data = unescapeJSON(data)
		searched := comparableText(data)
		if slices.ContainsFunc(wanted, func(form string) bool { return strings.Contains(searched, form) }) {
			return true
		}
		if bytes.IndexByte(data, '\\') < 0 {
			break
		}
	}
	return false
}

// searchForms returns the forms in which a text may be in an event's data.
func searchForms(text string) []string {
	spellings := []string{text}
	if strings.ContainsAny(text, `"{}[]`) {
		// A copied text may start inside a string or outside one.
		spellings = append(spellings, compactFragment(text, false), compactFragment(text, true))
	}

	var forms []string
	for _, spelling := range spellings {
		forms = append(forms, comparableText([]byte(spelling)))
		if strings.Contains(spelling, `\`) {
			forms = append(forms, comparableText(unescapeJSON([]byte(spelling))))
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// compactFragment removes the spaces that are outside the strings of a piece of JSON.
func compactFragment(fragment string, startsInString bool) string {
	var compact strings.Builder
	inString := startsInString
	isEscaped := false
	for _, r := range fragment {
		if r == '"' && !isEscaped {
			inString = !inString
		}
		isEscaped = r == '\\' && !isEscaped
		if inString || !unicode.IsSpace(r) {
			compact.WriteRune(r)
		}
	}
	return compact.String()
}

// comparableText gives equal texts the same form. It is composed again, so that no part of a Hangul syllable matches.
func comparableText(text []byte) string {
	// Most data is ASCII, which needs only this one pass. The general way takes several times as long.
	lower := make([]byte, len(text))
	var allBits byte
	for i, character := range text {
		allBits |= character
		lower[i] = lowerCaseOf[character]
	}
	if allBits < utf8.RuneSelf {
		return string(lower)
	}
	return norm.NFC.String(Fold(string(text)))
}

// lowerCaseOf maps each ASCII character to its lower case.
var lowerCaseOf = func() (table [256]byte) {
	for character := range utf8.RuneSelf {
		table[character] = byte(unicode.ToLower(rune(character)))
	}
	return table
}()

// unescapeJSON replaces each of JSON's escapes by its character. The text need not be valid JSON.
func unescapeJSON(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for {
		start := bytes.IndexByte(text, '\\')
		if start < 0 {
			return append(plain, text...)
		}
		character, length := readEscape(text[start:])
		plain = append(plain, text[:start]...)
		plain = utf8.AppendRune(plain, character)
		text = text[start+length:]
	}
}

// readEscape reads the escape at the start of a text. A backslash that starts no escape stands for itself.
func readEscape(text []byte) (character rune, length int) {
	const letters, characters = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	const unitLength = len(`\u0000`)
	if len(text) > 1 {
		if i := strings.IndexByte(letters, text[1]); i >= 0 {
			return rune(characters[i]), 2
		}
	}
	first, isUnit := readCodeUnit(text)
	if !isUnit {
		return '\\', 1
	}
	if utf16.IsSurrogate(first) {
		second, _ := readCodeUnit(text[unitLength:])
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			return pair, 2 * unitLength
		}
	}
	return first, unitLength
}

// readCodeUnit reads an escape such as \u00f3 at the start of a text.
func readCodeUnit(text []byte) (rune, bool) {
	digits, isEscape := bytes.CutPrefix(text, []byte(`\u`))
	if !isEscape || len(digits) < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	return rune(unit), err == nil
}
