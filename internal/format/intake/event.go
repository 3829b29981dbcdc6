// Package intake reads the forms in which an event may be published: as an item of a batch, or as a CloudEvent.
package intake

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Event is an event as published. Nil leaves a field to Arauto.
type Event struct {
	Org        *hook.OrgName
	ID         *string
	Type       string
	Object     *hook.Object
	APIVersion *string
	CreatedAt  *time.Time
	Data       []byte // valid JSON, which is compacted in place
	// DataByVersion is like Data, for other API versions.
	DataByVersion map[string][]byte
	hook.Extras
	// ShortID gives it an id in Svix's shape.
	ShortID bool
}

// Normalized tells a field given empty, which is a mistake, from one left out.
func (n *Event) Normalized() (event hook.Event, err error) {
	event = hook.Event{
		ID: *cmp.Or(n.ID, new("")), Type: n.Type, Object: *cmp.Or(n.Object, new(hook.Object)), APIVersion: *cmp.Or(n.APIVersion, new("")),
		CreatedAt: *cmp.Or(n.CreatedAt, new(time.Time)), Data: n.Data, Extras: n.Extras,
	}
	switch {
	case n.ID != nil && event.ID == "":
		return event, hook.CheckID("id", "")
	case n.Object != nil && event.Object.IsZero():
		return event, event.Object.Check()
	}
	if event.Variants, err = hook.NewVariants(n.DataByVersion); err == nil {
		err = event.Normalize()
	}
	return event, err
}

// derivedID is the same for the same texts, and fit to be an event's id.
func derivedID(texts ...string) *string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return new(fmt.Sprintf("evt_%x", sum[:16]))
}
