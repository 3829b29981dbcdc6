package signature

import (
	"strings"
	"unicode"
)

// clean drops what clings to a secret when it is copied: invisible characters, and spaces, quotes or a comma around it.
func clean(secret string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			return -1
		}
		return r
	}, secret)
	return strings.TrimFunc(visible, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`‘’“”«»,;", r) })
}
