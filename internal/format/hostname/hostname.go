// Package hostname reads a host name in the same way as a browser.
package hostname

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// nameCharacters are the only characters that a converted name may contain.
const nameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_."

var lookupProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))

// ASCII returns a name in the form that DNS uses. For example, Pão.example becomes xn--po-sia.example.
// A name that is ASCII already, or that has no such form, is returned unchanged.
func ASCII(name string) string {
	isNotASCII := func(r rune) bool { return r >= utf8.RuneSelf }
	if !strings.ContainsFunc(name, isNotASCII) {
		return name
	}

	converted, err := lookupProfile.ToASCII(name)
	if err != nil || converted == "" {
		return name
	}
	// A full-width colon or slash is converted to the ordinary character, which would change where a URL points.
	hasOtherCharacters := strings.Trim(converted, nameCharacters) != ""
	if hasOtherCharacters {
		return name
	}
	return converted
}

// SetASCII converts a URL's host with [ASCII]. Without this, net/http encodes a name that has both a capital letter and
// an accent in two different ways. Its connection pool then never finds the new HTTP/2 connection, and it keeps dialing
// forever.
func SetASCII(u *url.URL) {
	name := u.Hostname()
	u.Host = strings.Replace(u.Host, name, ASCII(name), 1)
}

// IsLocal reports whether an ASCII name is localhost or a subdomain of it. Such a name always means loopback,
// regardless of DNS (RFC 6761, section 6.3).
func IsLocal(name string) bool {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}
