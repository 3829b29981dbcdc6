// Package hostname reads a host's name as a browser does.
package hostname

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

var lookup = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))

// ASCII returns a name as DNS has it: Pão.example becomes xn--po-sia.example.
// One that is ASCII already, or has no such form, is returned as it is.
func ASCII(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return name
	}
	ascii, err := lookup.ToASCII(name)
	// A full-width colon or slash maps to the real one, which would change how a URL reads.
	if err != nil || ascii == "" || strings.Trim(ascii, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return name
	}
	return ascii
}

// SetASCII puts a URL's host in the form of [ASCII]. Left to itself, net/http encodes a name with a capital and
// an accent in two ways, never finds the HTTP/2 connection that it has just made, and dials without end.
func SetASCII(u *url.URL) {
	name := u.Hostname()
	u.Host = strings.Replace(u.Host, name, ASCII(name), 1)
}

// IsLocal reports whether an ASCII name means loopback whatever DNS says (RFC 6761, section 6.3).
func IsLocal(name string) bool {
	return strings.HasSuffix("."+strings.ToLower(strings.TrimSuffix(name, ".")), ".localhost")
}
