package service

import (
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// This file finds the keys and the sessions that descend from a staff member, for off-boarding.

// keysFrom returns the keys that a person made, directly or through their portal links, and the descendants of those
// keys. A descendant has the same owner as its parent, and was made with the parent or through the parent's portal link.
// The result includes revoked keys, because a revoked key may have descendants that still work.
func keysFrom(tx *store.Tx, member *hook.StaffMember) ([]*hook.Key, error) {
	found, err := tx.KeysMadeByStaff(member.ID)
	if err != nil {
		return nil, err
	}

	byOrg := map[int64]keysByMaker{}
	// The loop appends to found as it iterates.
	for i := 0; i < len(found); i++ {
		parent := found[i]
		if byOrg[parent.OrgID] == nil {
			byOrg[parent.OrgID], err = readKeysByMaker(tx, parent)
			if err != nil {
				return nil, err
			}
		}
		found = append(found, byOrg[parent.OrgID][parent.ID]...)
		// An import can reuse a key's id, so delete the entry to rule out a cycle.
		delete(byOrg[parent.OrgID], parent.ID)
	}
	return found, nil
}

// keysByMaker groups the keys of one owner by the id of the key or the person that made them.
type keysByMaker map[string][]*hook.Key

// readKeysByMaker reads all the keys that have the same owner as the given key.
func readKeysByMaker(tx *store.Tx, key *hook.Key) (keysByMaker, error) {
	keys, err := keysOf(tx, key).WithRevoked()
	if err != nil {
		return nil, err
	}
	grouped := keysByMaker{}
	for _, key := range keys {
		grouped[key.CreatedBy.ID] = append(grouped[key.CreatedBy.ID], key)
	}
	return grouped, nil
}

// keptKeys returns the orgs' keys that were made with any operator key among the given keys. Off-boarding does not
// revoke them: the operator's back end may have made a key or a portal link for every customer.
func keptKeys(tx *store.Tx, personsKeys []*hook.Key) ([]*hook.Key, error) {
	var kept []*hook.Key
	for _, key := range personsKeys {
		if !key.IsOperatorKey() {
			continue
		}
		made, err := tx.OrgKeysMadeWith(key.ID)
		if err != nil {
			return nil, err
		}
		kept = append(kept, made...)
	}
	return kept, nil
}

// sessionsFrom returns a person's sessions and portal links, and the portal links and portal sessions of the given keys.
func sessionsFrom(tx *store.Tx, member *hook.StaffMember, keys []*hook.Key) ([]*store.Session, error) {
	sessions, err := tx.Sessions().FromStaff(member.ID)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if !key.Works(tx.Now()) {
			continue
		}
		fromKey, err := tx.Sessions().PortalFromKey(key.ID)
		if err != nil {
			return nil, err
		}
		sessions = append(sessions, fromKey...)
	}
	return sessions, nil
}
