package signature

import (
	"fmt"
	"regexp"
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

// versioned is a secret with a signature's version in front, as some dashboards show it: v1,whsec_….
var versioned = regexp.MustCompile(`^v\d+[a-z]?[,=] ?wh(sec|sk|pk)_`)

// CheckSecret returns an error that wraps [ErrSecret] if a secret was pasted with a signature's version in front,
// as in "v1,whsec_…". The verifiers report that only once a delivery fails, so call CheckSecret at start-up.
func CheckSecret(secret string) error {
	if versioned.MatchString(clean(secret)) {
		return fmt.Errorf(`%w: it starts with a signature's version, such as "v1,", which is not part of the secret; remove that`, ErrSecret)
	}
	return nil
}

// blameSecrets returns the mistake in one of the secrets, which is the likely cause of a failure, or else the failure.
func blameSecrets(failure error, secrets []string) error {
	if failure == nil {
		return nil
	}
	for _, secret := range secrets {
		if err := CheckSecret(secret); err != nil {
			return err
		}
	}
	return failure
}
