package hook

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const quotes = "\"'`‘’“”«»"

var quoted = regexp.MustCompile(`^[` + quotes + `].*[` + quotes + `]$`)

// CheckNoStrayCharacters rejects what is often copied by mistake with a secret, a URL or an id:
// an invisible character anywhere, or spaces or quotes around it. Its errors never quote the text.
func CheckNoStrayCharacters(field, text string) error {
	switch {
	case strings.Trim(text, " ") != text:
		return Invalid(field, "has a space before or after it; remove that")
	case quoted.MatchString(text):
		return Invalid(field, "has quotes around it; remove them")
	}
	return CheckVisible(field, text)
}

// invisible has the characters that cannot be seen, or that look like a space.
var invisible = []*unicode.RangeTable{
	unicode.White_Space,
	unicode.Cc,
	unicode.Cf,
	unicode.Variation_Selector,
	unicode.Other_Default_Ignorable_Code_Point,
}

// CheckVisible rejects a character that cannot be seen, or that looks like a plain space and is not one.
func CheckVisible(field, text string) error {
	for _, r := range text {
		if r != ' ' && unicode.In(r, invisible...) {
			return Invalid(field, "holds %s; remove it", DescribeCharacter(r))
		}
	}
	return nil
}

// DescribeCharacter names a character so that someone who cannot see it can find it.
func DescribeCharacter(r rune) string {
	return fmt.Sprintf("%s (%U)", characterName(r), r)
}

func characterName(r rune) string {
	switch r {
	case '\t':
		return "a tab"
	case '\n', '\r':
		return "a line break"
	case '\u00a0', '\u202f':
		return "a no-break space"
	case '\u200b':
		return "a zero-width space"
	case '\ufeff':
		return "a byte order mark"
	}
	if unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
		return "the character " + string(r)
	}
	return "an invisible character"
}
