package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Claim is a request's idempotency key.
type Claim struct {
	// Digest covers the key and its namespace, and Fingerprint the request.
	Digest, Fingerprint [sha256.Size]byte
	// OrgID is the org with which the answer is erased.
	OrgID int64
}

func (c *Claim) place() string { return "answer " + hex.EncodeToString(c.Digest[:]) }

// answerVersion is that of the Go values that are sealed as answers. It rises when a field of one is renamed or changes its meaning.
const answerVersion = 1

type answerRow struct {
	Claim
	createdAt time.Time
	version   int64
	sealed    []byte
}

var answers = newTable("idempotent_answers", func(a *answerRow) []column {
	return []column{
		{key, "digest", (*digestColumn)(&a.Digest)},
		{fixed, "org_id", &a.OrgID},
		{fixed, "fingerprint", (*digestColumn)(&a.Fingerprint)},
		{fixed, "created_at", asTime(&a.createdAt)},
		{fixed, "version", &a.version},
		{mutable, "sealed", &a.sealed},
	}
})

// answerSet holds the live answers under some claims, by digest.
//
// The answer to a publish of one new event is the event itself, so that claim is kept in the
// event's row, which saves a row and two indexes. Every other answer has a row of its own.
type answerSet struct {
	tx     *Tx
	claims []*Claim
	// usedAt has the ref of each event that may have one of the claims, and a 0 for each row that has.
	usedAt []int64
	rows   map[[sha256.Size]byte]*answerRow
	events map[[sha256.Size]byte]*eventRow
	added  []*answerRow
}

var (
	// The index on events holds only the start of a digest.
	selectUsedClaims = bulk{
		sqlite: `SELECT ref FROM events WHERE claim IS NOT NULL AND substr(claim, 1, 8) = ?
			UNION ALL SELECT 0 FROM idempotent_answers WHERE digest = ?`,
		postgres: `SELECT ref FROM events WHERE claim IS NOT NULL AND substr(claim, 1, 8) = ANY($1)
			UNION ALL SELECT 0 FROM idempotent_answers WHERE digest = ANY($2)`,
	}
	deleteExpiredAnswers = bulk{
		sqlite:   "DELETE FROM idempotent_answers WHERE digest = ? AND created_at < ?",
		postgres: "DELETE FROM idempotent_answers WHERE digest = ANY($1) AND created_at < ($2::bigint[])[1]",
	}
)

func (tx *Tx) answersExpireBefore() int64 { return micros(tx.now.Add(-hook.IdempotencyLifetime)) }

// lookUp finds where some claims have been used before, which they seldom have. It may be part of a pipeline, and read must follow it.
func (tx *Tx) lookUp(claims ...*Claim) (*answerSet, error) {
	set := &answerSet{tx: tx, claims: claims, rows: map[[sha256.Size]byte]*answerRow{}, events: map[[sha256.Size]byte]*eventRow{}}
	inputs := make([]args, len(claims))
	for i, claim := range claims {
		inputs[i] = args{claim.Digest[:8], claim.Digest[:]}
	}
	return set, tx.bulk(selectUsedClaims, inputs, onto(&set.usedAt))
}

func (s *answerSet) read() error {
	if len(s.usedAt) == 0 {
		return nil
	}
	inputs := make([]args, len(s.claims))
	for i, claim := range s.claims {
		inputs[i] = args{claim.Digest[:], s.tx.answersExpireBefore()}
	}
	found, err := answers.findEach(s.tx, "WHERE digest = $1 AND created_at >= $2", inputs)
	for _, answer := range found {
		s.rows[answer.Digest] = answer
	}
	return cmp.Or(err, s.tx.queryEach("SELECT "+eventHeads.list+", claim FROM events WHERE ref = $1 AND accepted_at >= $2 AND claim IS NOT NULL",
		each(s.usedAt, s.tx.answersExpireBefore()), func(rows cursor) error {
			event := new(eventRow)
			err := rows.Scan(append(eventHeads.fields(event), &event.claim)...)
			if err == nil {
				s.events[[sha256.Size]byte(event.claim)] = event
			}
			return err
		}))
}

// under returns nil if the claim is nil or new.
func (s *answerSet) under(claim *Claim) *answerRow {
	if claim == nil {
		return nil
	}
	if event := s.events[claim.Digest]; event != nil {
		return s.answerOf(event)
	}
	return s.rows[claim.Digest]
}

func (s *answerSet) answerOf(event *eventRow) *answerRow {
	claim := &Claim{Digest: [sha256.Size]byte(event.claim), Fingerprint: [sha256.Size]byte(event.claim[sha256.Size:]), OrgID: event.OrgID}
	answer := sealAnswer(s.tx, claim, []hook.Receipt{event.Receipt()})
	answer.createdAt = event.AcceptedAt
	return answer
}

func (s *answerSet) keepWith(event *eventRow, claim *Claim) {
	event.claim, s.events[claim.Digest] = slices.Concat(claim.Digest[:], claim.Fingerprint[:]), event
}

func (s *answerSet) add(answer *answerRow) {
	s.rows[answer.Digest], s.added = answer, append(s.added, answer)
}

// detachClaims gives the live claims of some events rows of their own, so that they outlast the events' erasure or expiry.
func (tx *Tx) detachClaims(eventRefs []int64) error {
	set, err := tx.lookUp()
	if set.usedAt = eventRefs; err == nil {
		err = set.read()
	}
	if err != nil {
		return err
	}
	for _, event := range set.events {
		set.add(set.answerOf(event))
	}
	return tx.saveAnswers(set.added...)
}

func (tx *Tx) saveAnswers(rows ...*answerRow) error {
	inputs := make([]args, len(rows))
	for i, row := range rows {
		inputs[i] = args{row.Digest[:], tx.answersExpireBefore()}
	}
	return cmp.Or(tx.bulk(deleteExpiredAnswers, inputs, nil), answers.insert(tx, rows...))
}

// sealAnswer fails the transaction if the answer cannot be encoded.
func sealAnswer[Answer any](tx *Tx, claim *Claim, answer Answer) *answerRow {
	plain, err := json.Marshal(answer)
	tx.failure = cmp.Or(tx.failure, broken(err))
	return &answerRow{Claim: *claim, createdAt: tx.now, version: answerVersion, sealed: tx.masterKey.Seal(plain, claim.place())}
}

func openAnswer[Answer any](tx *Tx, claim *Claim, row *answerRow) (answer Answer, err error) {
	if row.Fingerprint != claim.Fingerprint {
		return answer, hook.Errorf(hook.CodeIdempotencyReused, "was used for a different request in the last 24 hours").WithField("Idempotency-Key")
	}
	if row.version > answerVersion { // another node of the cluster can answer
		return answer, classify(fmt.Errorf("a newer release stored the answer, in version %d", row.version))
	}
	plain, err := tx.masterKey.Open(row.sealed, claim.place())
	if err == nil {
		err = json.Unmarshal(plain, &answer)
	}
	return answer, err
}

// Recall returns the answer that was remembered under a claim, or nil if there is none.
func Recall[Answer any](tx *Tx, claim *Claim) (*Answer, error) {
	if claim == nil {
		return nil, nil
	}
	found, err := tx.lookUp(claim)
	if err := cmp.Or(err, found.read()); err != nil {
		return nil, err
	}
	if answer := found.under(claim); answer != nil {
		return openAnswer[*Answer](tx, claim, answer)
	}
	return nil, nil
}

// Remember keeps an answer, sealed, for whoever makes the same claim within a day.
func Remember[Answer any](tx *Tx, claim *Claim, answer *Answer) error {
	if claim == nil {
		return nil
	}
	return tx.saveAnswers(sealAnswer(tx, claim, answer))
}

// ForgetAnswers deletes one batch of expired idempotent answers, and reports whether more may be left.
func (s *Store) ForgetAnswers(ctx context.Context) (more bool, err error) {
	var expired [][]byte
	err = s.View(ctx, func(tx *Tx) error {
		return tx.query("SELECT digest FROM idempotent_answers WHERE created_at < $1 ORDER BY created_at LIMIT $2",
			args{tx.answersExpireBefore(), sweepSize}, onto(&expired))
	})
	if err != nil || len(expired) == 0 {
		return false, err
	}
	return len(expired) == sweepSize, s.Update(ctx, NoOrg, func(tx *Tx) error {
		return tx.bulk(deleteExpiredAnswers, each(expired, tx.answersExpireBefore()), nil)
	})
}
