package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/arauto-webhooks/arauto/internal/auth"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Import brings in what an earlier sender had. It takes no caller: whoever can
// open the database is the operator.
type Import struct{ options *Options }

// Tenant is one org's share of an import.
type Tenant struct {
	// Name finds the org, which must exist already if Org is nil.
	Name hook.OrgName
	// WrittenName is Name as the file first spells it, for error messages.
	WrittenName hook.OrgName
	Org         *ImportedOrg
	Keys        []ImportedKey
	Webhooks    []ImportedWebhook
}

// ImportedOrg is an org as the earlier sender had it.
type ImportedOrg struct {
	Line int
	ID   *int64
	// AppID is its id at Svix, by which it is then found instead of by the tenant's name.
	AppID string
	OrgChange
}

// is reports whether the line shows itself to be the stored org's customer. An equal
// id shows nothing, since two systems both count from 1, and nor does a field that is left out.
func (o *ImportedOrg) is(stored *hook.Org) bool {
	if o.AppID != "" { // it was found by that, or by its uid
		return cmp.Or(stored.ImportedID, o.AppID) == o.AppID
	}
	if o.ExternalID != nil && stored.ExternalID != "" {
		return *o.ExternalID == stored.ExternalID
	}
	return o.Name != nil && *o.Name == stored.Name
}

// ImportedKey is a key with its digest. Its id may be empty.
type ImportedKey struct {
	Line int
	// OrgName is how the line names its org, or "" if the source has no such names.
	OrgName hook.OrgName
	Key     hook.Key
}

// ImportedWebhook is a webhook as the earlier sender had it.
type ImportedWebhook struct {
	Line int
	// OrgName is how the line names its org, or "" if the source has no such names.
	OrgName hook.OrgName
	NewWebhook
	PreviousSecrets hook.Secrets
	// Lacks names the headers whose values the source keeps to itself. Those that have been set here since are kept.
	Lacks []string
	// NeedsTransform says that the source transforms its bodies in a way that cannot be carried.
	NeedsTransform bool
}

// Effect is what importing a line did.
type Effect int

// The effects.
const (
	Created Effect = iota
	Updated
	Unchanged
	// Kept is a record that differs from its line, and was left as it is.
	Kept
	Refused
)

// ImportOptions shape an import.
type ImportOptions struct {
	// DryRun does the work and rolls it back.
	DryRun bool
	// Update overwrites the records that differ from their line.
	Update bool
}

// Verdict is what came of one line.
type Verdict struct {
	Line    int
	Effect  Effect
	Refusal error
	// Warning is what the operator should know of a line that was taken, or "".
	Warning string
}

var errDryRun = errors.New("dry run")

// Tenants imports some orgs in one transaction. A bad line gets its verdict and stops no other.
func (s *Import) Tenants(ctx context.Context, tenants []*Tenant, options ImportOptions) ([]Verdict, error) {
	return s.run(ctx, options, func(run *importRun) error { return run.tenants(tenants) })
}

// ImportedType is an entry for the catalog.
type ImportedType struct {
	Line int
	hook.EventType
}

// Types is [Import.Tenants] for the catalog. It leaves an entry's example, and whether it is enforced, as they are.
func (s *Import) Types(ctx context.Context, types []ImportedType, options ImportOptions) ([]Verdict, error) {
	return s.run(ctx, options, func(run *importRun) (err error) {
		for i := 0; err == nil && i < len(types); i++ {
			err = run.judge(types[i].Line, "", func() (Effect, error) { return run.eventType(&types[i].EventType) })
		}
		return err
	})
}

func (r *importRun) eventType(entry *hook.EventType) (Effect, error) {
	if err := cmp.Or(entry.Normalize(), checkSchemas(entry)); err != nil {
		return Refused, err
	}
	stored, err := r.tx.EventType(entry.Name)
	save := func() error { _, err := r.tx.putEventType(entry, stored); return err }
	if hook.CodeOf(err) == hook.CodeNotFound {
		return Created, save()
	} else if err != nil {
		return Refused, err
	}
	// What Svix cannot say stays: the examples and the enforcement. So does a schema, where Svix has none.
	imported := entry.Schemas()
	entry.Schema, entry.Versions = stored.Schema, stored.Versions
	entry.Example, entry.Enforce = stored.Example, stored.Enforce
	if imported != nil {
		entry.SetSchemas(imported)
	}
	return r.overwrite(maps.Equal(eventTypeFields(entry), eventTypeFields(stored)), save)
}

func (s *Import) run(ctx context.Context, options ImportOptions, work func(*importRun) error) ([]Verdict, error) {
	run := &importRun{Options: s.options, update: options.Update}
	err := enact(ctx, s.options, commandLine(), inInstallation(auth.Operate), func(tx *change) error {
		run.tx = tx
		if err := work(run); err != nil || !options.DryRun {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		err = nil
	}
	return run.verdicts, err
}

type importRun struct {
	*Options
	tx       *change
	update   bool
	verdicts []Verdict
}

// judge notes a line's verdict, and returns only an error that is not the line's fault.
func (r *importRun) judge(line int, warning string, work func() (Effect, error)) error {
	effect, err := work()
	if code := hook.CodeOf(err); code == hook.CodeUnavailable || code == hook.CodeInternal {
		return err
	}
	if err != nil {
		effect, warning = Refused, ""
	}
	r.verdicts = append(r.verdicts, Verdict{Line: line, Effect: effect, Refusal: err, Warning: warning})
	return nil
}

// overwrite handles a record that exists already.
func (r *importRun) overwrite(same bool, save func() error) (Effect, error) {
	switch {
	case same:
		return Unchanged, nil
	case !r.update:
		return Kept, nil
	default:
		return Updated, save()
	}
}

func (r *importRun) tenants(tenants []*Tenant) error {
	orgs := make([]*hook.Org, len(tenants))
	var existing []int64
	for i, tenant := range tenants {
		org, err := r.find(tenant)
		if err == nil {
			orgs[i], existing = org, append(existing, org.ID)
		} else if code := hook.CodeOf(err); code != hook.CodeNotFound && code != hook.CodeAmbiguousOrg {
			return err
		}
	}
	if err := r.tx.LockOrgs(existing); err != nil {
		return err
	}
	for i, tenant := range tenants {
		if err := r.tenant(tenant, orgs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *importRun) find(tenant *Tenant) (*hook.Org, error) {
	if tenant.Org == nil || tenant.Org.AppID == "" {
		return r.tx.OrgNamed(tenant.Name)
	}
	org, err := r.tx.App(hook.AppName(tenant.Org.AppID))
	if uid := tenant.Org.UID; hook.CodeOf(err) == hook.CodeNotFound && uid != nil && hook.CheckUID("", *uid) == nil {
		return r.tx.OrgWithExternalID(*uid)
	}
	return org, err
}

func (r *importRun) tenant(tenant *Tenant, org *hook.Org) (err error) {
	missing := hook.Invalid("org", "%q is neither in the file nor in the database", tenant.WrittenName)
	if tenant.Org != nil {
		missing = hook.Invalid("org", "was not imported; see line %d", tenant.Org.Line)
		err = r.judge(tenant.Org.Line, "", func() (effect Effect, err error) {
			// After a refusal the id may be some other customer's, who must not get these keys.
			if org, effect, err = r.org(tenant.Org, org); err != nil {
				org = nil
			}
			return effect, err
		})
	}
	inOrg := func(line int, name hook.OrgName, warning string, work func() (Effect, error)) {
		if ambiguity := r.checkUnambiguous(name); ambiguity != nil {
			work = func() (Effect, error) { return Refused, ambiguity }
		} else if org == nil {
			work = func() (Effect, error) { return Refused, missing }
		}
		if err == nil {
			err = r.judge(line, warning, work)
		}
	}
	for _, imported := range tenant.Keys {
		inOrg(imported.Line, imported.OrgName, auth.KeyWarning(&imported.Key), func() (Effect, error) { return r.key(org.ID, imported.Key) })
	}
	for _, imported := range tenant.Webhooks {
		inOrg(imported.Line, imported.OrgName, imported.warning(), func() (Effect, error) { return r.webhook(org, imported) })
	}
	return err
}

// checkUnambiguous rejects a name that could also mean an org that is in the database.
func (r *importRun) checkUnambiguous(name hook.OrgName) error {
	if name == "" {
		return nil
	}
	_, err := r.tx.OrgNamed(name)
	if hook.CodeOf(err) == hook.CodeNotFound {
		return nil
	}
	return hook.Within("org", err)
}

func (r *importRun) org(imported *ImportedOrg, stored *hook.Org) (*hook.Org, Effect, error) {
	if stored == nil {
		org, err := newOrg(imported.ID, imported.OrgChange)
		if org.ImportedID = imported.AppID; err == nil {
			_, err = r.tx.createOrg(org)
		}
		return org, Created, err
	}
	org := *stored
	org.ImportedID = cmp.Or(imported.AppID, org.ImportedID)
	if err := imported.apply(&org); err != nil {
		return nil, Refused, err
	}
	if !imported.is(stored) {
		return nil, Refused, hook.Errorf(hook.CodeAlreadyExists,
			"belongs to the org %q, which seems to be another customer; if it is the same, give its external_id or its name", stored.Name).WithField("id")
	}
	effect, err := r.overwrite(reflect.DeepEqual(&org, stored), func() error { return r.tx.saveOrg(&org, orgFields(stored)) })
	if effect == Updated {
		stored = &org
	}
	return stored, effect, err
}

func (r *importRun) key(orgID int64, key hook.Key) (Effect, error) {
	if err := key.Check(); err != nil {
		return Refused, err
	}
	stored, err := r.tx.KeyWithDigest(key.Digest)
	switch {
	case hook.CodeOf(err) == hook.CodeNotFound:
		key.ID, key.OrgID = cmp.Or(key.ID, hook.NewKeyID()), orgID
		return Created, r.tx.createKey(&key)
	case err != nil:
		return Refused, err
	case stored.OrgID != orgID:
		return Refused, hook.Errorf(hook.CodeAlreadyExists, "is already a key outside this org").WithField("key")
	case !stored.RevokedAt.IsZero():
		return Kept, nil
	}
	return r.overwrite(stored.Name == key.Name && stored.Role == key.Role && slices.Equal(stored.Scopes, key.Scopes), func() error {
		before := keyFields(stored)
		stored.Name, stored.Role, stored.Scopes = key.Name, key.Role, key.Scopes
		return cmp.Or(r.tx.SaveKey(stored), r.tx.auditOld(orgID, "key.update", stored.ID, keyFields(stored).changedFrom(before)))
	})
}
