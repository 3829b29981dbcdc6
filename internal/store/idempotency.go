package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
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

type answerRow struct {
	Claim
	createdAt time.Time
	sealed    []byte
}

var answers = newTable("idempotent_answers", func(a *answerRow) []column {
	return []column{
		{key, "digest", (*digestColumn)(&a.Digest)},
		{fixed, "org_id", &a.OrgID},
		{fixed, "fingerprint", (*digestColumn)(&a.Fingerprint)},
		{fixed, "created_at", asTime(&a.createdAt)},
		{mutable, "sealed", &a.sealed},
	}
})

// answerSet holds the live answers under some claims, by digest.
type answerSet map[[sha256.Size]byte]*answerRow

func (tx *Tx) findAnswers(claims ...*Claim) (answerSet, error) {
	inputs := make([]args, len(claims))
	for i, claim := range claims {
		inputs[i] = args{claim.Digest[:], tx.answersExpireBefore()}
	}
	found, err := answers.findEach(tx, "/*, each*/ WHERE digest = $1 AND created_at >= $2", inputs)
	set := answerSet{}
	for _, answer := range found {
		set[answer.Digest] = answer
	}
	return set, err
}

func (tx *Tx) answersExpireBefore() int64 { return micros(tx.now.Add(-hook.IdempotencyLifetime)) }

const deleteExpiredAnswer = "DELETE FROM idempotent_answers /*USING each*/ WHERE digest = $1 AND created_at < $2"

func (tx *Tx) saveAnswers(rows ...*answerRow) error {
	inputs := make([]args, len(rows))
	for i, row := range rows {
		inputs[i] = args{row.Digest[:], tx.answersExpireBefore()}
	}
	if err := tx.execEach(deleteExpiredAnswer, inputs); err != nil {
		return err
	}
	return answers.insert(tx, rows...)
}

func sealAnswer[Answer any](tx *Tx, claim *Claim, answer Answer) (*answerRow, error) {
	plain, err := json.Marshal(answer)
	return &answerRow{Claim: *claim, createdAt: tx.now, sealed: tx.masterKey.Seal(plain, claim.place())}, err
}

func openAnswer[Answer any](tx *Tx, claim *Claim, row *answerRow) (answer Answer, err error) {
	if row.Fingerprint != claim.Fingerprint {
		return answer, hook.Refuse(hook.CodeIdempotencyReused, "was used for a different request in the last 24 hours").At("Idempotency-Key")
	}
	plain, err := tx.masterKey.Open(row.sealed, claim.place())
	if err == nil {
		err = json.Unmarshal(plain, &answer)
	}
	return answer, err
}

// Replay returns the answer that was remembered under a claim, or nil if there is none.
func Replay[Answer any](tx *Tx, claim *Claim) (*Answer, error) {
	if claim == nil {
		return nil, nil
	}
	found, err := tx.findAnswers(claim)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return openAnswer[*Answer](tx, claim, found[claim.Digest])
}

// Remember keeps an answer, sealed, for whoever makes the same claim within a day.
func Remember[Answer any](tx *Tx, claim *Claim, answer *Answer) error {
	if claim == nil {
		return nil
	}
	row, err := sealAnswer(tx, claim, answer)
	if err != nil {
		return err
	}
	return tx.saveAnswers(row)
}
