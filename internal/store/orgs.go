package store

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Orgs is the table of orgs. A change to it needs the installation's lock.
type Orgs control

var orgsTable = db.NewTable("orgs", func(o *hook.Org) []db.Column {
	return []db.Column{
		db.Key("id", &o.ID),
		db.Mutable("name", &o.Name),
		db.Mutable("external_id", &o.ExternalID),
		db.Mutable("admin_emails", db.Lines(&o.AdminEmails)),
		db.Mutable("search_text", searchField{o}),
		db.Mutable("locale", &o.Locale),
		db.Mutable("requests_per_minute", &o.RequestsPerMinute),
		db.Mutable("allow_networks", db.Lines(&o.AllowNetworks)),
		db.Mutable("retention_ns", &o.Retention),
		db.Mutable("metadata", db.JSONMap(&o.Metadata)),
		db.Mutable("imported_id", &o.ImportedID),
		db.Mutable("updated_at", db.Time(&o.UpdatedAt)),
		db.Fixed("created_at", db.Time(&o.CreatedAt)),
	}
})

// The second condition lets SQLite use the partial index.
const withExternalID = "WHERE external_id = $1 AND external_id <> ''"

// Get returns the org with the given id.
func (o Orgs) Get(id int64) (*hook.Org, error) {
	return orgsTable.Get(o.sql, "org", "WHERE id = $1", id)
}

// WithExternalID returns the org with the given external id.
func (o Orgs) WithExternalID(id string) (*hook.Org, error) {
	return orgsTable.Get(o.sql, "org", withExternalID, id)
}

// WithImportedID returns the org that had the given id in the service that it was imported from.
func (o Orgs) WithImportedID(id string) (*hook.Org, error) {
	return orgsTable.Get(o.sql, "org", "WHERE imported_id = $1 AND imported_id <> ''", id)
}

// Named returns the org with the given name. It returns [hook.CodeAmbiguousOrg] if the name matches more than one org.
func (o Orgs) Named(name hook.OrgName) (*hook.Org, error) {
	if err := name.Check(""); err != nil {
		return nil, err
	}
	candidates, err := o.Candidates(name)
	if err != nil {
		return nil, err
	}
	return name.Choose(candidates)
}

// Candidates returns every org that the given name could refer to. The name must be valid.
func (o Orgs) Candidates(name hook.OrgName) ([]*hook.Org, error) {
	id, externalIDs := name.Candidates()
	byID, err := orgsTable.Find(o.sql, "WHERE id = $1", id)
	if err != nil {
		return nil, err
	}
	byExternalID, err := orgsTable.FindEach(o.sql, withExternalID, db.Each(externalIDs))
	if err != nil {
		return nil, err
	}
	return append(byID, byExternalID...), nil
}

// List returns a page of orgs.
func (o Orgs) List(query hook.OrgQuery) (hook.Page[hook.Org], error) {
	// The console shows an org as "#6 acme", which is its id and its external id.
	name, externalID, _ := strings.Cut(strings.TrimPrefix(query.Search, "#"), " ")
	id, _ := hook.OrgName(name).ID()
	text := hook.Fold(strings.TrimPrefix(query.Search, "external:"))
	const matches = "(id = $3 AND $5 IN ('', external_id) OR search_text LIKE $4 ESCAPE '!')"
	clauses := "WHERE id > $1 AND " + matches + " ORDER BY id LIMIT $2"
	if query.Descending {
		clauses = "WHERE id < $1 AND " + matches + " ORDER BY id DESC LIMIT $2"
		if query.CursorID == 0 {
			query.CursorID = math.MaxInt64
		}
	}
	found, err := orgsTable.Find(o.sql, clauses, query.CursorID, query.Limit+1, id, likePattern(text), externalID)
	return pageOf(found, query.Limit), err
}

// likePattern returns a pattern for LIKE … ESCAPE '!' that matches any value that contains the text.
func likePattern(text string) string {
	return "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text) + "%"
}

// Count returns how many orgs there are.
func (o Orgs) Count() (int64, error) { return db.QueryValue[int64](o.sql, "SELECT COUNT(*) FROM orgs") }

// IDsAfter returns up to limit org ids that are greater than afterID, in ascending order.
// It omits orgs that were created after maxCreatedAt.
func (o Orgs) IDsAfter(afterID int64, maxCreatedAt time.Time, limit int) ([]int64, error) {
	return db.QueryList[int64](o.sql, "SELECT id FROM orgs WHERE id > $1 AND created_at <= $2 ORDER BY id LIMIT $3",
		afterID, db.Micros(maxCreatedAt), limit)
}

// FirstWithEvents returns the lowest org id from firstID to lastID whose org may have events in the given period.
// It returns 0 if there is none.
func (o Orgs) FirstWithEvents(firstID, lastID int64, period hook.Period) (int64, error) {
	return db.QueryValue[int64](o.sql, `
		SELECT org_id FROM org_counters WHERE org_id >= $1 AND org_id <= $2 AND live AND last_accepted_at > $3
		ORDER BY org_id LIMIT 1`, firstID, lastID, spanOf(period).after)
}

// Create stores an org. If org.ID is 0, Create generates an id.
func (o Orgs) Create(org *hook.Org) error {
	if err := o.reserveID(org); err != nil {
		return err
	}
	if err := o.checkExternalIDIsFree(org); err != nil {
		return err
	}
	org.CreatedAt = o.sql.Now()
	org.UpdatedAt = o.sql.Now()
	err := o.sql.Exec(`
		INSERT INTO org_counters (org_id, live, last_accepted_at, pruned_through, webhooks_revision)
		VALUES ($1, TRUE, 0, 0, 0)
		ON CONFLICT (org_id) DO UPDATE SET live = TRUE, pruned_through = 0`, org.ID)
	if err != nil {
		return err
	}
	if err := o.tx.createKeys(org.ID); err != nil {
		return fmt.Errorf("create the org's data key: %w", err)
	}
	return orgsTable.Insert(o.sql, org)
}

// reserveID generates an id if org.ID is 0, and otherwise checks that org.ID is available.
func (o Orgs) reserveID(org *hook.Org) error {
	if org.ID != 0 {
		return o.checkIDIsFree(org.ID)
	}
	// Choose the lowest id that is above the last generated id and that no org has ever had.
	return o.sql.Query(`
		UPDATE installation SET last_org_id = (
			SELECT used.org_id + 1 FROM org_counters used
			WHERE used.org_id >= installation.last_org_id
				AND NOT EXISTS (SELECT 1 FROM org_counters WHERE org_id = used.org_id + 1)
			ORDER BY used.org_id LIMIT 1)
		RETURNING last_org_id`, nil, db.Into(&org.ID))
}

func (o Orgs) checkIDIsFree(id int64) error {
	var exists, isBeingPurged bool
	err := o.sql.Query(`SELECT
		EXISTS (SELECT 1 FROM orgs WHERE id = $1),
		EXISTS (SELECT 1 FROM jobs WHERE ended_at = 0 AND org_id + 0 = $1 AND action = 'purge')`,
		db.Args{id}, db.Into(&exists, &isBeingPurged))
	if err != nil {
		return err
	}
	if exists {
		return hook.Errorf(hook.CodeAlreadyExists, "another org has this id").WithField("id")
	}
	if isBeingPurged {
		const message = "the deleted org that had this id is still being erased; try again shortly"
		return hook.Errorf(hook.CodeAlreadyExists, message).WithField("id")
	}
	return nil
}

func (o Orgs) checkExternalIDIsFree(org *hook.Org) error {
	others, err := orgsTable.Find(o.sql, withExternalID+" AND id <> $2", org.ExternalID, org.ID)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return hook.Errorf(hook.CodeAlreadyExists, "org %d has this external id", others[0].ID).WithField("external_id")
	}
	return nil
}

// Save stores changes to an org, and invalidates the cached copies on every node.
func (o Orgs) Save(org *hook.Org) error {
	if err := o.checkExternalIDIsFree(org); err != nil {
		return err
	}
	stored, err := o.Get(org.ID)
	if err != nil {
		return err
	}
	if stored.DiffersOnlyInMailSettings(org) { // No node caches the mail settings.
		return orgsTable.Update(o.sql, org)
	}

	// The dispatcher caches the allowed networks and the external id with each webhook, so make it reload the webhooks.
	if !slices.Equal(stored.AllowNetworks, org.AllowNetworks) || stored.ExternalID != org.ExternalID {
		if err := o.tx.Locks().Org(org.ID); err != nil {
			return err
		}
		if err := o.tx.For(org.ID).Queues().raiseRevisions(); err != nil {
			return err
		}
	}
	// The janitor reads the retention under the org's lock, so it deletes nothing by the old value after this commit.
	if stored.Retention != org.Retention {
		if err := o.tx.Locks().Org(org.ID); err != nil {
			return err
		}
	}
	org.UpdatedAt = o.sql.Now()
	if err := orgsTable.Update(o.sql, org); err != nil {
		return err
	}
	return o.tx.Installation().RaiseAccessRevision()
}

// Delete deletes an org. It starts purge jobs, which delete most of the org's rows in the background.
func (o Orgs) Delete(id int64) error {
	if err := o.tx.Locks().Org(id); err != nil {
		return err
	}
	refs, err := db.QueryList[int64](o.sql, "SELECT ref FROM webhooks WHERE org_id = $1", id)
	if err != nil {
		return err
	}
	for _, ref := range refs {
		if err := o.tx.For(id).Webhooks().Delete(ref); err != nil {
			return err
		}
	}

	for _, statement := range []string{
		"UPDATE org_counters SET live = FALSE WHERE org_id = $1",
		"DELETE FROM orgs WHERE id = $1",
		"DELETE FROM api_keys WHERE org_id = $1",
		"DELETE FROM alerts WHERE org_id = $1",
		"DELETE FROM rate_windows WHERE org_id = $1",
		"DELETE FROM sessions WHERE org_id = $1",
		"DELETE FROM rollups WHERE org_id = $1",
		"DELETE FROM notices WHERE org_id = $1",
		"DELETE FROM holds WHERE org_id = $1",
		"DELETE FROM jobs WHERE org_id = $1 AND ended_at = 0 AND action <> 'purge'",
	} {
		if err := o.sql.Exec(statement, id); err != nil {
			return err
		}
	}
	if err := o.tx.destroyKey(id); err != nil {
		return fmt.Errorf("destroy the org's data key: %w", err)
	}
	o.tx.commit.HoldsChanged = true
	if err := o.tx.For(id).Jobs().Create(&hook.Job{Action: hook.PurgeJob}); err != nil {
		return err
	}
	return o.tx.Installation().RaiseAccessRevision()
}
