// Package svixcompat converts between Svix's representations and Arauto's domain types. The Svix-style API and the Svix
// importer share it, so that no core package has to know about Svix.
package svixcompat

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Svix's clients expect these prefixes. Some also check that an id has [hook.ShortIDLength] characters after it.
const (
	MessageIDPrefix   = "msg_"
	PortalTokenPrefix = "appsk_"
	appIDPrefix       = "app_"
)

// AppID returns an org's Svix application id. An imported org keeps its original id. For any other org, the id is
// derived from the org's number.
func AppID(org *hook.Org) string {
	if org.ImportedID != "" {
		return org.ImportedID
	}
	return fmt.Sprintf("%s%0*d", appIDPrefix, hook.ShortIDLength, org.ID)
}

// AppName is how Svix's API names an org: by its [AppID], or else by its uid, which is the org's external id.
type AppName string

// ID returns the number in an application id that was made from an org's number, or else 0.
func (n AppName) ID() int64 {
	digits, hasPrefix := strings.CutPrefix(string(n), appIDPrefix)
	if !hasPrefix || len(digits) != hook.ShortIDLength || strings.Trim(digits, "0123456789") != "" {
		return 0
	}
	id, _ := strconv.ParseInt(digits, 10, 64) // A number that is too large gives an id that no org has.
	return id
}

// Alias returns the name in the form that the services look up.
func (n AppName) Alias() hook.OrgAlias {
	return hook.OrgAlias{ID: n.ID(), Text: string(n)}
}

// CheckAppUID rejects a uid that looks like a generated application id, because a lookup would treat it as that id.
func CheckAppUID(uid string) error {
	if AppName(uid).ID() != 0 {
		return hook.Invalid("uid", "would read as an application's id")
	}
	return nil
}
