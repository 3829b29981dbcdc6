package hook

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Metadata is the operator's own notes on an org or a webhook. Arauto only keeps it.
type Metadata map[string]string

// Check accepts metadata that is small.
func (m Metadata) Check() error {
	size := 0
	for name, value := range m {
		if size += len(name) + len(value) + len(`"":"",`); !utf8.ValidString(name + " " + value) {
			return Invalid("metadata", "is not valid UTF-8")
		}
	}
	if size > MaxMetadataBytes {
		return Errorf(CodeLimitExceeded, "is %d bytes long; the limit is %d", size, MaxMetadataBytes).WithField("metadata")
	}
	return nil
}

// Channels narrow who gets an event. A webhook with none gets every event, and one with some only those that share one.
type Channels []string

// Check accepts a few plain names.
func (c Channels) Check() error {
	if len(c) > MaxChannels {
		return Errorf(CodeLimitExceeded, "has %d channels; the limit is %d", len(c), MaxChannels).WithField("channels")
	}
	for i, channel := range c {
		if len(channel) > 128 || !isWord(strings.NewReplacer(".", "_", ":", "_").Replace(channel)) {
			return Invalid(fmt.Sprintf("channels[%d]", i), "must be 1 to 128 letters, digits, _, -, . or :")
		}
	}
	return nil
}

// CheckUID accepts a second name that its owner gives to an org, a webhook or an event.
func CheckUID(field, uid string) error {
	if len(uid) > MaxUIDBytes || !isWord(strings.ReplaceAll(uid, ".", "_")) || strings.Trim(uid, ".") == "" && len(uid) <= 2 {
		return Invalid(field, "must be 1 to %d letters, digits, _, - or ., and usable in a path", MaxUIDBytes)
	}
	return nil
}

// Svix's ids have 27 letters and digits after their prefix, and some of its clients check that.
const shortIDLength = 27

// NewShortID returns an id in Svix's shape that sorts after those made before it.
func NewShortID(prefix string) string { return newID(prefix)[:len(prefix)+shortIDLength] }

// MessageID returns the id of an org's event with a uid. Since it follows from the uid, one index finds both and keeps both unique.
func MessageID(orgID int64, uid string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s", orgID, uid))
	return "msg_" + base32.HexEncoding.EncodeToString(sum[:])[:shortIDLength]
}

// AppName is how Svix's style names an org: by its [Org.AppID], or else by its external id, even if that is all digits.
type AppName string

// AppID is the org's id in Svix's style: the one that it was imported with, or else one made from its number.
func (o *Org) AppID() string {
	return cmp.Or(o.ImportedID, fmt.Sprintf("app_%0*d", shortIDLength, o.ID))
}

// ID returns the number in an AppID that was made from one, or 0.
func (n AppName) ID() int64 {
	digits, isID := strings.CutPrefix(string(n), "app_")
	if !isID || len(digits) != shortIDLength || !isDigits(digits) {
		return 0
	}
	id, _ := strconv.ParseInt(digits, 10, 64) // saturates when out of range
	return id
}
