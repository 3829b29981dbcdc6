package hook

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// MaskURLToHost returns the scheme and the host of a valid URL, and hides the rest.
// A path may be a secret, as Slack's is, and nothing tells such a path from a plain one.
func MaskURLToHost(address string) string {
	origin, rest := splitURL(MaskURL(address))
	if rest == "" || rest == "/" {
		return origin + rest
	}
	return origin + "/" + Masked
}

// splitURL cuts a URL after its host and port.
func splitURL(address string) (origin, rest string) {
	_, afterScheme, _ := strings.Cut(address, "://")
	end := strings.IndexAny(afterScheme, "/?#")
	if end < 0 {
		return address, ""
	}
	rest = afterScheme[end:]
	return strings.TrimSuffix(address, rest), rest
}

// URLEchoMasker returns a replacer that hides the path and the query of the given URLs wherever a text repeats them,
// as in a web framework's "Cannot POST /path".
func URLEchoMasker(addresses ...string) *strings.Replacer {
	// A shorter part is no secret, and would match ordinary words.
	const shortestSecret = 8
	var secrets []string
	for _, address := range addresses {
		parsed, err := url.Parse(address)
		if err != nil {
			continue
		}
		secrets = append(secrets,
			parsed.RawQuery,
			strings.TrimPrefix(parsed.EscapedPath(), "/"),
			strings.TrimPrefix(parsed.Path, "/"),
		)
		// A response may escape the slashes and ampersands, so the single parts are hidden too.
		secrets = append(secrets, strings.Split(parsed.Path, "/")...)
		for _, values := range parsed.Query() {
			secrets = append(secrets, values...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })

	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, Masked)
		}
	}
	return strings.NewReplacer(pairs...)
}

// MaskURL hides the whole userinfo of a valid URL, since a token is as often
// given as the user name as it is as the password.
func MaskURL(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return url
	}
	return scheme + "://" + Masked + rest[at:]
}

// MaskURLAndQuery is [MaskURL] that also hides the values in the query, where tokens often are.
func MaskURLAndQuery(url string) string {
	url, _, _ = strings.Cut(MaskURL(url), "#")
	address, query, hasQuery := strings.Cut(url, "?")
	if !hasQuery {
		return address
	}
	parameters := strings.Split(query, "&")
	for i, parameter := range parameters {
		if name, _, hasValue := strings.Cut(parameter, "="); hasValue {
			parameters[i] = name + "=" + Masked
		} else {
			parameters[i] = Masked
		}
	}
	return address + "?" + strings.Join(parameters, "&")
}

var credentialHeaderName = regexp.MustCompile(`(?i)cookie|authorization|authentication|token|secret|password|session|key$`)

// IsCredentialHeader reports whether a header with the given name tends to contain a credential.
func IsCredentialHeader(name string) bool { return credentialHeaderName.MatchString(name) }
