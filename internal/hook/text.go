package hook

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// CheckName accepts one line of text that is not empty.
func CheckName(field, text string) error {
	if strings.TrimSpace(text) == "" {
		return Invalid(field, "is required")
	}
	return checkLine(field, text, MaxNameBytes)
}

// CheckShort accepts one line of text, or none.
func CheckShort(field, text string) error { return checkLine(field, text, MaxNameBytes) }

// checkDescription accepts text of several lines, or none.
func checkDescription(field, text string) error {
	return checkLines(field, text, MaxDescriptionBytes)
}

// CheckParameter accepts one line of any length.
func CheckParameter(field, text string) error { return checkLine(field, text, len(text)) }

// checkLine accepts text that has no control characters.
func checkLine(field, text string, maxBytes int) error {
	return checkText(field, text, maxBytes, "")
}

// checkLines accepts text whose only control characters are tabs and line breaks.
func checkLines(field, text string, maxBytes int) error {
	return checkText(field, text, maxBytes, "\t\r\n")
}

func checkText(field, text string, maxBytes int, allowedControls string) error {
	if len(text) > maxBytes {
		return Invalid(field, "is %d bytes long; the limit is %d", len(text), maxBytes)
	}
	if !utf8.ValidString(text) {
		return Invalid(field, "is not valid UTF-8")
	}
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune(allowedControls, r) {
			return Invalid(field, "holds the control character %U", r)
		}
	}
	return nil
}

// CheckOneOf accepts any of the allowed words.
func CheckOneOf[Word ~string](field string, word Word, allowed ...Word) error {
	if slices.Contains(allowed, word) {
		return nil
	}
	words := make([]string, len(allowed))
	for i, candidate := range allowed {
		words[i] = string(candidate)
	}
	return Invalid(field, "must be one of: %s", strings.Join(words, ", "))
}

// Printable makes untrusted text safe to store and to show on one line. It truncates the text to maxBytes, and
// replaces control characters and invalid UTF-8.
func Printable(text string, maxBytes int) string {
	if len(text) > maxBytes {
		text = text[:maxBytes] + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// isWord reports whether text is one or more of [A-Za-z0-9_-].
func isWord(text string) bool { return isWordWith(text, "") }

// isWordWith is like isWord, but also allows the ASCII characters in extra.
func isWordWith(text, extra string) bool {
	for i := range len(text) {
		c := text[i]
		isAlphanumeric := (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9')
		if !isAlphanumeric && c != '_' && c != '-' && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return text != ""
}

// isDigits reports whether text is one or more of [0-9].
func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// isToken reports whether text is one or more visible ASCII characters.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// plainLetters spells out the lower-case letters that Unicode does not split into a base letter and an accent.
var plainLetters = strings.NewReplacer(
	"ł", "l", "ø", "o", "đ", "d", "ð", "d", "ħ", "h", "ı", "i", "ŧ", "t",
	"ß", "ss", "æ", "ae", "œ", "oe", "þ", "th", "ς", "σ",
)

// Fold returns a text in lower case and without accents, as it is searched.
// Orgs are stored with their folded names, so a change to the result needs a migration.
func Fold(text string) string {
	lower := strings.ToLower(text)
	isASCII := !strings.ContainsFunc(lower, func(r rune) bool { return r > unicode.MaxASCII })
	if isASCII {
		return lower
	}

	withoutAccents := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(lower))
	return plainLetters.Replace(withoutAccents)
}
