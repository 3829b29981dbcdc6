package intake

import (
	"slices"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/format/strictjson"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// IsOrgHeader reports whether a header carries the CloudEvents extension that names an org.
func IsOrgHeader(name string) bool {
	attribute, isAttribute := attributeName(name)
	return isAttribute && attribute == "org"
}

// namedOrg returns the org that a message names in its headers or its body, or "" if it names none.
// An unreadable name is an error. Two different names are also an error, because a guess could pick the wrong customer.
func namedOrg(headers hook.Headers, body members) (hook.OrgName, error) {
	var names []string
	for header, value := range headers {
		if IsOrgHeader(header) {
			names = append(names, unquote(value))
		}
	}
	for _, field := range body {
		if !strings.EqualFold(field.name, "org") {
			continue
		}
		var name strictjson.ID
		if err := strictjson.Decode(field.value, &name); err != nil {
			name = "" // This is rejected below.
		}
		names = append(names, string(name))
	}

	if len(names) == 0 {
		return "", nil
	}
	if slices.Contains(names, "") {
		return "", hook.Invalid("org", "is given, but is not one name as text or as a whole number")
	}
	for _, name := range names {
		if name != names[0] {
			return "", hook.Invalid("org", "is given more than once, with different values")
		}
	}
	return hook.OrgName(names[0]), nil
}
