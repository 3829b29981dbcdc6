package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/db"
	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Claim is a request's idempotency key.
type Claim struct {
	// Digest covers the key and its namespace.
	Digest [sha256.Size]byte
	// Fingerprint is a hash of the request. It distinguishes a repeat from a different request with the same key.
	Fingerprint [sha256.Size]byte
	// OrgID is the org with which the response is erased. It is 0 for a request that names no org.
	OrgID int64
}

// keyedClaim returns a claim as it is stored. Its fingerprint is a keyed hash, so that nobody with a copy of the
// database can test a guess at the request, such as the tag of a person who asked to be erased.
func (tx *Tx) keyedClaim(claim *Claim) *Claim {
	keyed := *claim
	key, err := tx.installationKey()
	if err != nil {
		tx.sql.Fail(err)
		return &keyed
	}
	keyed.Fingerprint = [sha256.Size]byte(key.Digest(claim.Fingerprint[:]))
	return &keyed
}

// responseVersion is the version of the Go values that are stored as responses.
// It must rise when a field of one is renamed or changes its meaning.
const responseVersion = 1

// indexedDigestBytes is how much of a claim's digest the index on events holds.
const indexedDigestBytes = 8

// responseRow is the stored response to the first request with a given idempotency key.
type responseRow struct {
	Claim
	createdAt time.Time
	version   int64
	sealed    []byte
}

var responsesTable = db.NewTable("idempotent_answers", func(r *responseRow) []db.Column {
	return []db.Column{
		db.Key("digest", (*digestField)(&r.Digest)),
		db.Fixed("org_id", &r.OrgID),
		db.Fixed("fingerprint", (*digestField)(&r.Fingerprint)),
		db.Fixed("created_at", db.Time(&r.createdAt)),
		db.Fixed("version", &r.version),
		db.Mutable("sealed", &r.sealed),
	}
})

func (r *responseRow) sealContext() string  { return "answer " + hex.EncodeToString(r.Digest[:]) }
func (r *responseRow) sealedBytes() *[]byte { return &r.sealed }

var (
	selectUsedClaims = db.Bulk{
		SQLite: `SELECT ref FROM events WHERE claim IS NOT NULL AND substr(claim, 1, 8) = ?
			UNION ALL SELECT 0 FROM idempotent_answers WHERE digest = ?`,
		Postgres: `SELECT ref FROM events WHERE claim IS NOT NULL AND substr(claim, 1, 8) = ANY($1)
			UNION ALL SELECT 0 FROM idempotent_answers WHERE digest = ANY($2)`,
	}
	deleteExpiredResponses = db.Bulk{
		SQLite:   "DELETE FROM idempotent_answers WHERE digest = ? AND created_at < ?",
		Postgres: "DELETE FROM idempotent_answers WHERE digest = ANY($1) AND created_at < ($2::bigint[])[1]",
	}
)

// Responses has the stored responses to a set of claims, and collects new responses to save.
//
// The response to a publish of one new event is the event itself. So that claim is kept in
// the event's row, which saves a row and two indexes. Every other response has a row of its own.
type Responses struct {
	tx     *Tx
	claims []*Claim
	// hits has the ref of each event that may have one of the claims, and a 0 for each row that has one.
	hits   []int64
	rows   map[[sha256.Size]byte]*responseRow
	events map[[sha256.Size]byte]*StoredEvent
	added  []*responseRow
}

func (tx *Tx) newResponses(claims []*Claim) *Responses {
	return &Responses{
		tx:     tx,
		claims: claims,
		rows:   map[[sha256.Size]byte]*responseRow{},
		events: map[[sha256.Size]byte]*StoredEvent{},
	}
}

// claimsExpireBefore is the stored time before which a claim no longer counts.
func (tx *Tx) claimsExpireBefore() int64 { return db.Micros(tx.Now().Add(-hook.IdempotencyLifetime)) }

// LookUpClaims finds out whether the given claims have been used before, which they seldom have. It may be part of a
// pipeline. [Responses.Load] must follow it.
func (tx *Tx) LookUpClaims(claims ...*Claim) (*Responses, error) {
	responses := tx.newResponses(claims)
	inputs := make([]db.Args, len(claims))
	for i, claim := range claims {
		inputs[i] = db.Args{claim.Digest[:indexedDigestBytes], claim.Digest[:]}
	}
	if err := tx.sql.Bulk(selectUsedClaims, inputs, db.Onto(&responses.hits)); err != nil {
		return nil, err
	}
	return responses, nil
}

// Load reads the responses to the claims that have been used.
func (r *Responses) Load() error {
	if len(r.hits) == 0 {
		return nil
	}
	inputs := make([]db.Args, len(r.claims))
	for i, claim := range r.claims {
		inputs[i] = db.Args{claim.Digest[:], r.tx.claimsExpireBefore()}
	}
	rows, err := responsesTable.FindEach(r.tx.sql, "WHERE digest = $1 AND created_at >= $2", inputs)
	if err != nil {
		return err
	}
	for _, row := range rows {
		r.rows[row.Digest] = row
	}
	return r.loadEvents(r.hits)
}

func (r *Responses) loadEvents(refs []int64) error {
	query := "SELECT " + eventHeadsTable.Columns +
		", claim FROM events WHERE ref = $1 AND accepted_at >= $2 AND claim IS NOT NULL"
	return r.tx.sql.QueryEach(query, db.Each(refs, r.tx.claimsExpireBefore()), func(rows db.Rows) error {
		event := new(StoredEvent)
		if err := eventHeadsTable.Scan(rows, event, &event.claim); err != nil {
			return err
		}
		r.events[[sha256.Size]byte(event.claim)] = event
		return nil
	})
}

// FindResponse returns the response to a claim's first request, or nil if the claim is nil or new.
func FindResponse[Response any](r *Responses, claim *Claim) (*Response, error) {
	if claim == nil {
		return nil, nil
	}
	row := r.rows[claim.Digest]
	if event := r.events[claim.Digest]; event != nil {
		row = r.rowFor(event)
	}
	if row == nil {
		return nil, nil
	}

	// Formats 1 and 2 stored the fingerprint as it is.
	if row.Fingerprint != r.tx.keyedClaim(claim).Fingerprint && row.Fingerprint != claim.Fingerprint {
		const message = "was used for a different request in the last 24 hours"
		return nil, hook.Errorf(hook.CodeIdempotencyReused, message).WithField("Idempotency-Key")
	}
	if row.version > responseVersion {
		// This is transient, because a newer node of the cluster can respond.
		return nil, db.Classify(fmt.Errorf("a newer release stored the response, in version %d", row.version))
	}
	plain, err := r.tx.unseal(row)
	if err != nil {
		return nil, err
	}
	response := new(Response)
	if err := json.Unmarshal(plain, response); err != nil {
		return nil, fmt.Errorf("decode the stored response: %w", err)
	}
	return response, nil
}

// AddResponse notes the response to a new claim, for [Responses.Save].
func AddResponse[Response any](r *Responses, claim *Claim, response Response) {
	row := sealResponse(r.tx, r.tx.keyedClaim(claim), response)
	r.rows[claim.Digest] = row
	r.added = append(r.added, row)
}

// KeepWithEvent makes a new event the response to a claim. The claim is stored when the event is inserted.
func (r *Responses) KeepWithEvent(claim *Claim, event *StoredEvent) {
	event.claim = slices.Concat(claim.Digest[:], r.tx.keyedClaim(claim).Fingerprint[:])
	r.events[claim.Digest] = event
}

// Save stores the responses that were added, in place of any expired ones under the same claims.
func (r *Responses) Save() error {
	inputs := make([]db.Args, len(r.added))
	for i, row := range r.added {
		inputs[i] = db.Args{row.Digest[:], r.tx.claimsExpireBefore()}
	}
	if err := r.tx.sql.Bulk(deleteExpiredResponses, inputs, nil); err != nil {
		return err
	}
	return responsesTable.Insert(r.tx.sql, r.added...)
}

// rowFor returns the row that an event's claim would have, if it were not kept with the event.
func (r *Responses) rowFor(event *StoredEvent) *responseRow {
	claim := &Claim{
		Digest:      [sha256.Size]byte(event.claim),
		Fingerprint: [sha256.Size]byte(event.claim[sha256.Size:]),
		OrgID:       event.OrgID,
	}
	row := sealResponse(r.tx, claim, []hook.Receipt{event.Receipt()})
	row.createdAt = event.AcceptedAt
	return row
}

// sealResponse fails the transaction if the response cannot be encoded.
func sealResponse[Response any](tx *Tx, claim *Claim, response Response) *responseRow {
	plain, err := json.Marshal(response)
	tx.sql.Fail(db.Permanent(err))
	row := &responseRow{Claim: *claim, createdAt: tx.Now(), version: responseVersion}
	row.sealed = tx.seal(row, plain)
	return row
}

// detachClaims moves the unexpired claims of the given events to their own rows, so that the claims survive the
// events' erasure or deletion.
func (tx *Tx) detachClaims(eventRefs []int64) error {
	responses := tx.newResponses(nil)
	if err := responses.loadEvents(eventRefs); err != nil {
		return err
	}
	for _, event := range responses.events {
		responses.added = append(responses.added, responses.rowFor(event))
	}
	return responses.Save()
}

// Recall is [FindResponse] for one claim, which may be nil.
func Recall[Response any](tx *Tx, claim *Claim) (*Response, error) {
	if claim == nil {
		return nil, nil
	}
	responses, err := tx.LookUpClaims(claim)
	if err != nil {
		return nil, err
	}
	if err := responses.Load(); err != nil {
		return nil, err
	}
	return FindResponse[Response](responses, claim)
}

// Remember stores the response to a claim, so that a repeat of the request within a day gets the same response. It
// does nothing if the claim is nil.
func Remember[Response any](tx *Tx, claim *Claim, response *Response) error {
	if claim == nil {
		return nil
	}
	responses := tx.newResponses(nil)
	AddResponse(responses, claim, response)
	return responses.Save()
}

// ExpiredResponses finds a batch of the responses whose claims no longer count.
func (tx *Tx) ExpiredResponses() (Expired, error) {
	digests, err := db.QueryList[[]byte](tx.sql,
		"SELECT digest FROM idempotent_answers WHERE created_at < $1 ORDER BY created_at LIMIT $2",
		tx.claimsExpireBefore(), BatchRows)
	return Expired{
		statements: []string{"DELETE FROM idempotent_answers WHERE digest = $1 AND created_at < $2"},
		inputs:     db.Each(digests, tx.claimsExpireBefore()),
		IsFull:     len(digests) == BatchRows,
	}, err
}
