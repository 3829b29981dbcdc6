package store

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// NoOrg owns what is the operator's. Its lock guards the list of orgs, the
// catalog and the operator's keys.
const NoOrg int64 = 0

var orgs = newTable("orgs", func(o *hook.Org) []column {
	return []column{
		{key, "id", &o.ID},
		{mutable, "name", &o.Name},
		{mutable, "external_id", &o.ExternalID},
		{mutable, "admin_emails", asLines(&o.AdminEmails)},
		{mutable, "search_text", searchColumn{o}},
		{mutable, "locale", &o.Locale},
		{mutable, "requests_per_minute", &o.RequestsPerMinute},
		{mutable, "allow_networks", asLines(&o.AllowNetworks)},
		{mutable, "metadata", asJSONMap(&o.Metadata)},
		{mutable, "imported_id", &o.ImportedID},
		{mutable, "updated_at", asTime(&o.UpdatedAt)},
		{fixed, "created_at", asTime(&o.CreatedAt)},
	}
})

type orgCounter struct {
	orgID          int64
	live           bool
	lastAcceptedAt time.Time
	// prunedThrough is the position of the newest event that retention has deleted.
	prunedThrough time.Time
	// webhooksRevision rises whenever one of the org's webhooks is saved or deleted.
	webhooksRevision int64
	// aheadThrough is the position of the last event that has a ClockAt, and aheadBy the most that one was ahead of it.
	aheadThrough time.Time
	aheadBy      time.Duration
}

var orgCounters = newTable("org_counters", func(c *orgCounter) []column {
	return []column{
		{key, "org_id", &c.orgID},
		{fixed, "live", &c.live},
		{mutable, "last_accepted_at", asTime(&c.lastAcceptedAt)},
		{fixed, "pruned_through", asTime(&c.prunedThrough)},
		{fixed, "webhooks_revision", &c.webhooksRevision},
		{mutable, "ahead_through", asTime(&c.aheadThrough)},
		{mutable, "ahead_by_ns", &c.aheadBy},
	}
})

func (c *orgCounter) isLive() bool { return c != nil && c.live }

// lockOrgs takes the orgs' locks in order of id, so that no two transactions deadlock.
func (tx *Tx) lockOrgs(ids []int64) (map[int64]*orgCounter, error) {
	counters := make(map[int64]*orgCounter, len(ids))
	return counters, tx.lockCounters(ids, counters)
}

func (tx *Tx) lockCounters(ids []int64, counters map[int64]*orgCounter) error {
	return tx.bulk(lockCounters, each(distinct(ids)), func(rows cursor) error {
		counter := new(orgCounter)
		err := rows.Scan(orgCounters.fields(counter)...)
		counters[counter.orgID] = counter
		return err
	})
}

var lockCounters = bulk{
	sqlite:   orgCounters.selectSQL + "WHERE org_id = ?", // its one writer holds the whole database
	postgres: orgCounters.selectSQL + "WHERE org_id = ANY($1) ORDER BY org_id FOR UPDATE",
}

// LockOrgs takes more orgs' locks. It needs the lock of [NoOrg], and may be called once.
func (tx *Tx) LockOrgs(ids []int64) error {
	_, err := tx.lockOrgs(ids)
	return err
}

func distinct(ids []int64) []int64 { return slices.Compact(slices.Sorted(slices.Values(ids))) }

// Org returns the org with an id.
func (tx *Tx) Org(id int64) (*hook.Org, error) { return orgs.get(tx, "org", "WHERE id = $1", id) }

// OrgNamed returns the org that a name means, or [hook.CodeAmbiguousOrg] if the name could mean two.
func (tx *Tx) OrgNamed(name hook.OrgName) (*hook.Org, error) {
	if err := name.Check(""); err != nil {
		return nil, err
	}
	id, _ := name.ID()
	externalID, _ := name.ExternalID()
	candidates, err := orgs.find(tx, "WHERE id = $1", id)
	if err != nil {
		return nil, err
	}
	byExternalID, err := orgs.findEach(tx, "WHERE external_id = $1 AND external_id <> ''", each([]string{externalID, string(name)}))
	if err != nil {
		return nil, err
	}

	var spelled, literal *hook.Org
	for _, org := range append(candidates, byExternalID...) {
		if name.Names(org) {
			spelled = org
		}
		if org.ExternalID == string(name) {
			literal = org
		}
	}
	return name.Resolve(spelled, literal)
}

// App returns the org that a name means in Svix's style.
func (tx *Tx) App(name hook.AppName) (*hook.Org, error) {
	if id := name.ID(); id != 0 {
		return orgs.get(tx, "application", "WHERE id = $1", id)
	}
	org, err := orgs.get(tx, "application", "WHERE imported_id = $1 AND imported_id <> ''", string(name))
	if hook.CodeOf(err) == hook.CodeNotFound {
		return tx.OrgWithExternalID(string(name))
	}
	return org, err
}

// OrgWithExternalID returns the org with an external id.
func (tx *Tx) OrgWithExternalID(id string) (*hook.Org, error) {
	return orgs.get(tx, "org", "WHERE external_id = $1 AND external_id <> ''", id)
}

// Orgs lists orgs.
func (tx *Tx) Orgs(query hook.OrgQuery) (hook.Page[hook.Org], error) {
	id, _ := hook.OrgName(query.Search).ID()
	text, _ := strings.CutPrefix(query.Search, "external:")
	past, order := "id > $1", "id"
	if query.Descending {
		past, order, query.PastID = "id < $1", "id DESC", cmp.Or(query.PastID, math.MaxInt64)
	}
	found, err := orgs.find(tx, "WHERE "+past+" AND (id = $3 OR search_text LIKE $4 ESCAPE '!') ORDER BY "+order+" LIMIT $2", query.PastID, query.Limit+1, id, containing(hook.Fold(text)))
	return pageOf(found, query.Limit), err
}

// containing returns the pattern for LIKE … ESCAPE '!' that finds a text anywhere.
func containing(text string) string {
	return "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text) + "%"
}

// CreateOrg stores an org, and chooses its id if that is 0. It needs the lock of [NoOrg].
func (tx *Tx) CreateOrg(org *hook.Org) (err error) {
	if org.ID == 0 {
		err = tx.chooseOrgID(org)
	} else {
		err = tx.checkOrgID(org.ID)
	}
	if err != nil {
		return err
	}
	if err := tx.checkExternalID(org); err != nil {
		return err
	}
	org.CreatedAt, org.UpdatedAt = tx.now, tx.now
	if err := tx.exec("INSERT INTO org_counters VALUES ($1, TRUE, 0, 0, 0, 0, 0) ON CONFLICT (org_id) DO UPDATE SET live = TRUE, pruned_through = 0", org.ID); err != nil {
		return err
	}
	return orgs.insert(tx, org)
}

// chooseOrgID takes the first id, past the last one chosen, that no org has ever had.
func (tx *Tx) chooseOrgID(org *hook.Org) error {
	return tx.query(`
		UPDATE installation SET last_org_id = (
			SELECT used.org_id + 1 FROM org_counters used
			WHERE used.org_id >= installation.last_org_id
				AND NOT EXISTS (SELECT 1 FROM org_counters WHERE org_id = used.org_id + 1)
			ORDER BY used.org_id LIMIT 1)
		RETURNING last_org_id`, nil, into(&org.ID))
}

func (tx *Tx) checkOrgID(id int64) error {
	var exists, purging bool
	err := tx.query("SELECT EXISTS (SELECT 1 FROM orgs WHERE id = $1), EXISTS (SELECT 1 FROM purges WHERE org_id = $1)", args{id}, into(&exists, &purging))
	switch {
	case exists:
		return hook.Errorf(hook.CodeAlreadyExists, "another org has this id").WithField("id")
	case purging:
		return hook.Errorf(hook.CodeAlreadyExists, "the deleted org that had this id is still being erased; try again shortly").WithField("id")
	}
	return err
}

func (tx *Tx) checkExternalID(org *hook.Org) error {
	others, err := orgs.find(tx, "WHERE external_id = $1 AND external_id <> '' AND id <> $2", org.ExternalID, org.ID)
	if len(others) > 0 {
		return hook.Errorf(hook.CodeAlreadyExists, "org %d has this external id", others[0].ID).WithField("external_id")
	}
	return err
}

// SaveOrg stores changes to an org. It needs the lock of [NoOrg].
func (tx *Tx) SaveOrg(org *hook.Org) error {
	if err := tx.checkExternalID(org); err != nil {
		return err
	}
	stored, err := tx.Org(org.ID)
	if err == nil && stored.DiffersOnlyInMailSettings(org) { // which no node keeps in memory
		return orgs.update(tx, org)
	}
	if org.UpdatedAt = tx.now; err == nil && (!slices.Equal(stored.AllowNetworks, org.AllowNetworks) || stored.ExternalID != org.ExternalID) {
		err = tx.touchQueues(org.ID)
	}
	if err != nil {
		return err
	}
	return cmp.Or(orgs.update(tx, org), tx.touchAccess())
}

// ForgetOrgNames has every node look up the names of orgs again, because one may have become ambiguous.
func (tx *Tx) ForgetOrgNames() error { return tx.touchAccess() }

// touchQueues has the dispatcher read each of an org's webhooks again.
func (tx *Tx) touchQueues(orgID int64) error {
	if _, err := tx.lockOrgs([]int64{orgID}); err != nil {
		return err
	}
	found, err := queues.find(tx, "WHERE webhook_ref IN (SELECT ref FROM webhooks WHERE org_id = $1)", orgID)
	for i := 0; err == nil && i < len(found); i++ {
		err = tx.saveQueue(found[i])
	}
	return err
}

// DeleteOrg makes an org vanish, and leaves the bulk of its rows to [Store.Purge].
// It needs the lock of [NoOrg].
func (tx *Tx) DeleteOrg(id int64) error {
	if _, err := tx.lockOrgs([]int64{id}); err != nil {
		return err
	}
	var refs []int64
	if err := tx.query("SELECT ref FROM webhooks WHERE org_id = $1", args{id}, onto(&refs)); err != nil {
		return err
	}
	for _, ref := range refs {
		if err := tx.DeleteWebhook(id, ref); err != nil {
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
		"DELETE FROM jobs WHERE org_id = $1 AND ended_at = 0",
		"INSERT INTO purges VALUES ($1, 0)",
	} {
		if err := tx.exec(statement, id); err != nil {
			return err
		}
	}
	tx.commit.HoldsChanged = true
	return tx.touchAccess()
}
