package hook

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const quotes = "\"'`‘’“”«»"

var quoted = regexp.MustCompile(`^[` + quotes + `].*[` + quotes + `]$`)

// CheckPasted refuses what clings to a secret, a URL or an id when it is copied:
// an invisible character anywhere, or spaces or quotes around it. Its errors never quote the text.
func CheckPasted(field, text string) error {
	switch {
	case strings.Trim(text, " ") != text:
		return Invalid(field, "has a space before or after it; remove that")
	case quoted.MatchString(text):
		return Invalid(field, "has quotes around it; remove them")
	}
	return CheckVisible(field, text)
}

// CheckVisible refuses a character that cannot be seen, or that looks like a plain space and is not one.
func CheckVisible(field, text string) error {
	for _, r := range text {
		if r != ' ' && unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return Invalid(field, "holds %s; remove it", DescribeCharacter(r))
		}
	}
	return nil
}

// DescribeCharacter names a character so that someone who cannot see it can find it.
func DescribeCharacter(r rune) string {
	name, known := map[rune]string{
		'\t': "a tab", '\n': "a line break", '\r': "a line break", '\u00a0': "a no-break space", '\u202f': "a no-break space",
		'\u200b': "a zero-width space", '\ufeff': "a byte order mark",
	}[r]
	switch {
	case known:
	case unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		name = "the character " + string(r)
	default:
		name = "an invisible character"
	}
	return fmt.Sprintf("%s (%U)", name, r)
}
