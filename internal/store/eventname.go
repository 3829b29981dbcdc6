package store

import "github.com/arauto-webhooks/arauto/internal/hook"

// eventID returns the id of the org's event that has a name as its id, or else as its uid. The event may not exist.
func (tx *Tx) eventID(orgID int64, name string) (string, error) {
	var isID bool
	err := tx.query("SELECT EXISTS (SELECT 1 FROM events WHERE id = $1 AND org_id = $2)", args{name, orgID}, into(&isID))
	if err != nil || isID {
		return name, err
	}
	return hook.MessageID(orgID, name), nil
}

// EventNamed is [Tx.Event] for an id or else a uid.
func (tx *Tx) EventNamed(orgID int64, name string) (*hook.Event, error) {
	id, err := tx.eventID(orgID, name)
	if err != nil {
		return nil, err
	}
	return tx.Event(orgID, id)
}
