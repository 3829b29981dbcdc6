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
	url        *url.URL // without userinfo, and with its host in ASCII
	userinfo   *url.Userinfo
	route      *route       // set by [Client.Target]
	ownHeaders hook.Headers // likewise
	// needsHTTP1 is set once the server has refused HTTP/2 for this URL.
	needsHTTP1 atomic.Bool
}

// ParseTarget reads a webhook's URL. Its errors never quote the URL, which may hold a password.
func ParseTarget(raw string) (*Target, error) {
	if len(raw) > hook.MaxURLBytes {
		return nil, fmt.Errorf("is %d bytes long; the limit is %d", len(raw), hook.MaxURLBytes)
	}
	if !utf8.ValidString(raw) || strings.ContainsFunc(raw, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, errors.New("holds a space or a control character; percent-encode it")
	}
	parsed, err := url.Parse(raw)
	if err != nil {
		return nil, errors.New("is not a valid URL; check its host, its port and its percent-encoding")
	}
	if parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" {
		return nil, errors.New("must start with https:// and a host")
	}
	if port := parsed.Port(); port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, errors.New("has a port outside 1 to 65535")
		}
	}
	if parsed.User.String() == url.User(hook.Masked).String() {
		return nil, errors.New("holds masked credentials; give the real ones")
	}

	target := &Target{url: parsed, userinfo: parsed.User}
	parsed.User, parsed.Fragment, parsed.RawFragment = nil, "", ""
	hostname.SetASCII(parsed)
	parsed.RawQuery = escapeNonASCII(parsed.RawQuery)
	// net/url encodes a path afresh if it dislikes any character in it, which turns
	// %2F into a slash. Opaque is sent as it is, unless it would read as a host.
	if parsed.RawPath != "" && !strings.HasPrefix(parsed.RawPath, "//") {
		parsed.Opaque = escapeNonASCII(parsed.RawPath)
	}
	return target, nil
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
