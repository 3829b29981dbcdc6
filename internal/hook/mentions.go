package hook

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Mentions reports whether the event's data holds a text. Letter case does not matter, and nor does how
// either side is encoded: with composed or decomposed accents, and with or without JSON's escapes.
func (e *Event) Mentions(text string) bool {
	asTyped := comparableText([]byte(text))
	unescaped := comparableText(unescapeJSON([]byte(text)))

	// A string in the data may itself hold JSON, whose escapes are then escaped again.
	const levels = 2
	data := e.Data
	for range levels {
		data = unescapeJSON(data)
		searched := comparableText(data)
		if bytes.Contains(searched, asTyped) || bytes.Contains(searched, unescaped) {
			return true
		}
		if bytes.IndexByte(data, '\\') < 0 {
			break
		}
	}
	return false
}

// comparableText gives equal texts the same bytes.
func comparableText(text []byte) []byte { return norm.NFC.Bytes(bytes.ToLower(norm.NFC.Bytes(text))) }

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
