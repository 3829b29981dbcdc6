package httppost

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/arauto-webhooks/arauto/internal/format/hostname"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Target is a webhook's URL, parsed once for many requests.
type Target struct {
	// url has no userinfo, and its host is in ASCII.
	url      *url.URL
	userinfo *url.Userinfo

	// route and credentialHeaders are set by [Client.Target].
	route             *route
	credentialHeaders hook.Headers

	// needsHTTP1 is set once the server has rejected HTTP/2 for this URL.
	needsHTTP1 atomic.Bool
}

// ParseTarget reads a webhook's URL. Its errors never quote the URL, which may contain a password.
func ParseTarget(raw string) (*Target, error) {
	parsed, err := parseURL(raw)
	if err != nil {
		return nil, err
	}

	userinfo := parsed.User
	parsed.User = nil
	parsed.Fragment = ""
	parsed.RawFragment = ""
	hostname.SetASCII(parsed)
	parsed.RawQuery = escapeNonASCII(parsed.RawQuery)

	// net/url encodes a path again if any character in it is unusual, and that turns %2F into a slash.
	// Opaque is sent as it is. It cannot be used for a path that starts with //, which would be read as a host.
	if parsed.RawPath != "" && !strings.HasPrefix(parsed.RawPath, "//") {
		parsed.Opaque = escapeNonASCII(parsed.RawPath)
	}
	return &Target{url: parsed, userinfo: userinfo}, nil
}

func parseURL(raw string) (*url.URL, error) {
	if len(raw) > hook.MaxURLBytes {
		return nil, fmt.Errorf("is %d bytes long; the limit is %d", len(raw), hook.MaxURLBytes)
	}
	if !utf8.ValidString(raw) || strings.ContainsFunc(raw, isSpaceOrControl) {
		return nil, errors.New("contains a space or a control character; percent-encode it")
	}
	parsed, err := url.Parse(raw)
	if err != nil {
		return nil, errors.New("is not a valid URL; check its host, its port and its percent-encoding")
	}

	isHTTP := parsed.Scheme == "https" || parsed.Scheme == "http"
	if !isHTTP || parsed.Hostname() == "" {
		return nil, errors.New("must start with https:// and a host")
	}
	if parsed.Port() != "" {
		port, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil || port == 0 {
			return nil, errors.New("has a port outside 1 to 65535")
		}
	}
	if parsed.User.String() == url.User(hook.Masked).String() {
		return nil, errors.New("contains masked credentials; give the real ones")
	}
	return parsed, nil
}

func isSpaceOrControl(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r)
}

func escapeNonASCII(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < utf8.RuneSelf {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}
