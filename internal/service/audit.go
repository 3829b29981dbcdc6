package service

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
	"github.com/arauto-webhooks/arauto/internal/store"
)

// Audit is the log of who changed what.
type Audit struct{ options *Options }

// List returns entries, newest first: all orgs' for an operator who named none.
func (s *Audit) List(ctx context.Context, caller *Caller, query hook.AuditQuery) (page hook.PartialPage[hook.AuditEntry], _ error) {
	if err := caller.Require(auth.Manage); err != nil {
		return page, err
	}
	query.OrgID = caller.orgOrAll()
	page, err := store.Read(ctx, s.options.Store, func(tx *store.Tx) (hook.PartialPage[hook.AuditEntry], error) {
		return tx.AuditLog(query)
	})
	for _, entry := range page.Items {
		caller.redactAuditEntry(entry)
	}
	return page, err
}

// MasterKeyRotation is the entry for the one change that the store makes by itself, with the server stopped.
func MasterKeyRotation() hook.AuditEntry {
	return hook.AuditEntry{Actor: commandLine().Actor(), Action: "master_key.rotate", Target: hook.Target{Type: "master_key"}}
}

// facts are what the audit log may say of a thing, by the API's names for its fields.
type auditFields map[string]fact

// fact is a field's value. For a secret, shown is a mask and hidden tells whether it has changed.
type fact struct{ shown, hidden string }

// shown leaves out a value that is empty.
func shown[Value any](value Value) fact {
	switch text, _ := json.Marshal(value); string(text) { // which is plain data
	case `""`, "0", "false", "null", "[]", "{}":
		return fact{}
	default:
		return fact{shown: string(text)}
	}
}

// masked shows one value in place of another.
func masked[Mask, Value any](mask Mask, value Value) fact {
	if hidden := shown(value).shown; hidden != "" {
		return fact{shown: shown(mask).shown, hidden: hidden}
	}
	return fact{}
}

// since returns the fields that differ from how they were. For a new thing, or the options of an action, before is nil.
func (f auditFields) added() map[string]hook.Change { return f.changedFrom(nil) }

func (f auditFields) changedFrom(before auditFields) map[string]hook.Change {
	changes := map[string]hook.Change{}
	value := func(of fact) json.RawMessage {
		if of.shown == "" {
			return nil
		}
		return json.RawMessage(of.shown)
	}
	for _, either := range []auditFields{f, before} {
		for field := range either {
			if f[field] != before[field] {
				changes[field] = hook.Change{From: value(before[field]), To: value(f[field])}
			}
		}
	}
	return changes
}

func webhookFields(w *hook.Webhook) auditFields {
	own, masks := w.Credentials, w.Credentials.Masked()
	masks.OAuth2.TokenURL = hook.MaskURLAndQuery(masks.OAuth2.TokenURL)
	timeout, retrySchedule := w.Overrides.Texts()
	return auditFields{
		"url": masked(hook.MaskURLAndQuery(w.URL), w.URL), "description": shown(w.Description), "events": shown(w.Patterns), "filter": shown(w.Filter),
		"payload": shown(w.Payload), "profile": shown(w.Profile), "ordering": shown(w.Ordering), "status": shown(w.Queue.Status),
		"max_in_flight": shown(w.MaxInFlight), "max_requests_per_second": shown(w.MaxRequestsPerSecond),
		"uid": shown(w.UID), "metadata": shown(w.Metadata), "channels": shown(w.Channels),
		"api_version": shown(w.APIVersion), "batch": shown(unlessZero(w.Batch)), "transform": checksum([]byte(shown(unlessZero(w.Transform)).shown)),
		"destination": masked(w.Destination.Masked(), w.Destination.OrNil()),
		"timeout":     shown(timeout), "retry_schedule": unlessNil(retrySchedule),
		"signing": shown(w.Secrets[0].Signing()), "secret": masked(hook.Masked, w.Secrets[0].Text), "previous_secrets": shown(len(w.Secrets.ValidAt(time.Now())) - 1),
		"headers": masked(masks.Headers, own.Headers), "oauth2": masked(masks.OAuth2, unlessZero(own.OAuth2)), "tls": masked(hook.Masked, unlessZero(own.TLS)),
	}
}

// checksum names a text that is large, or may hold a secret or a payload.
func checksum(text []byte) fact {
	return masked(fmt.Sprintf("crc32 %08x", hook.Body{text}.Checksum()), string(text))
}

// unlessNil is [shown] for a list that means something when it is empty.
func unlessNil(list []string) fact {
	if list != nil && len(list) == 0 {
		return fact{shown: "[]"}
	}
	return shown(list)
}

func unlessZero[Value comparable](value Value) *Value {
	if value == *new(Value) {
		return nil
	}
	return &value
}

func orgFields(o *hook.Org) auditFields {
	known := auditFields{"name": shown(o.Name), "external_id": shown(o.ExternalID), "admin_emails": shown(o.AdminEmails), "locale": shown(o.Locale), "allow_networks": shown(o.AllowNetworks), "metadata": shown(o.Metadata)}
	if o.RequestsPerMinute != nil { // where 0 is a value
		known["api_requests_per_minute"] = fact{shown: decimal(*o.RequestsPerMinute)}
	}
	return known
}

func keyFields(k *hook.Key) auditFields {
	return auditFields{"name": shown(k.Name), "role": shown(k.Role), "scopes": shown(k.Scopes)}
}

// eventTypeFields names the schema and the example by their checksums, since they are large, and an example may have been a real event.
func eventTypeFields(t *hook.EventType) auditFields {
	return auditFields{
		"description": shown(t.Description), "enforce": shown(t.Enforce), "schema": checksum(t.Schema), "example": checksum(t.Example),
		"archived": shown(t.Archived), "deprecated": shown(t.Deprecated), "group": shown(t.Group), "versions": checksum([]byte(shown(t.Versions).shown)),
	}
}

func periodFields(period hook.Period) auditFields {
	moment := func(at time.Time) fact {
		if at.IsZero() {
			return fact{}
		}
		return shown(at.UTC().Format(time.RFC3339Nano))
	}
	return auditFields{"since": moment(period.Since), "until": moment(period.Until)}
}

// and returns the facts with some more.
func (f auditFields) with(more auditFields) auditFields {
	maps.Copy(f, more)
	return f
}

func decimal(number int64) string { return strconv.FormatInt(number, 10) }
