package sso

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/url"
	"regexp"
	"strconv"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// CommandLoginPath is the server's page that "arauto login" opens. Its query is a [CommandLogin].
const CommandLoginPath = "/console/sso/login"

// CommandLogin is a request from "arauto login" for a session.
//
// Anyone can write such a request into a link. So it names only a port, and never a host: the login code always goes
// to the machine of the person who signs in. The code is also of no use without the verifier of the challenge.
type CommandLogin struct {
	// Port is where the command listens on 127.0.0.1.
	Port uint16
	// Challenge is the SHA-256 hash of the command's verifier, as in PKCE.
	Challenge string
	// State comes back with the code, so that the command can ignore other requests to its port.
	State string
}

var (
	challengePattern = regexp.MustCompile(`^[\w-]{43}$`)
	statePattern     = regexp.MustCompile(`^[\w-]{16,128}$`)
)

// ParseCommandLogin reads the result of [CommandLogin.Query].
func ParseCommandLogin(query url.Values) (*CommandLogin, error) {
	const advice = "copy the whole address that arauto login printed"

	port, err := strconv.ParseUint(query.Get("port"), 10, 16)
	if err != nil || port == 0 {
		return nil, hook.Invalid("port", "must be from 1 to 65535; "+advice)
	}
	if !challengePattern.MatchString(query.Get("challenge")) {
		return nil, hook.Invalid("challenge", "must be a SHA-256 hash in base64url; "+advice)
	}
	if !statePattern.MatchString(query.Get("state")) {
		return nil, hook.Invalid("state", "must be 16 to 128 characters of base64url; "+advice)
	}
	return &CommandLogin{Port: uint16(port), Challenge: query.Get("challenge"), State: query.Get("state")}, nil
}

// Query returns the request as the query of a URL.
func (c *CommandLogin) Query() url.Values {
	return url.Values{"port": {strconv.Itoa(int(c.Port))}, "challenge": {c.Challenge}, "state": {c.State}}
}

// Fingerprint returns a short text, such as ABCD-EFGH, that both the terminal and the browser show.
// A person compares the two, to see that the page belongs to their own command.
func (c *CommandLogin) Fingerprint() string {
	hash := sha256.Sum256([]byte(c.Query().Encode()))
	text := base32.StdEncoding.EncodeToString(hash[:])
	return text[:4] + "-" + text[4:8]
}

// ReturnAddress returns the URL that gives a login code to the command.
func (c *CommandLogin) ReturnAddress(code string) string {
	query := url.Values{"code": {code}, "state": {c.State}}
	return fmt.Sprintf("http://127.0.0.1:%d/?%s", c.Port, query.Encode())
}
