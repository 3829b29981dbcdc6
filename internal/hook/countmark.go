package hook

import (
	"fmt"
	"math"
	"time"
)

// CountMark is the moment at which a dry run counted what a job matches. A job that is started with the mark
// leaves alone whatever came later, so that it does only what someone has agreed to.
type CountMark struct {
	// LastID is the last number that had been drawn. Unlike a time, it does not depend on any node's clock.
	LastID int64
	At     time.Time
}

const countTokenFormat = "%d.%d"

// IsZero reports whether there is no mark.
func (m CountMark) IsZero() bool { return m.At.IsZero() }

// Token returns the form that [ParseCountToken] reads.
func (m CountMark) Token() string {
	return fmt.Sprintf(countTokenFormat, m.LastID, m.At.UnixMicro())
}

// ParseCountToken reads a mark. An empty token is the zero mark.
func ParseCountToken(token string) (CountMark, error) {
	if token == "" {
		return CountMark{}, nil
	}
	var lastID, micros int64
	_, err := fmt.Sscanf(token, countTokenFormat, &lastID, &micros)
	mark := CountMark{LastID: lastID, At: time.UnixMicro(micros).UTC()}
	isInRange := lastID >= 0 && lastID <= MaxSafeInteger && micros > 0 && micros <= MaxSafeInteger
	if err != nil || !isInRange || mark.Token() != token {
		return CountMark{}, Invalid("count_token", "is not a token that a dry run gave")
	}
	return mark, nil
}

// BeforeID returns the lowest ref of an event, or id of a message, that came too late for the job to cover it.
func (j *Job) BeforeID() int64 {
	before := int64(math.MaxInt64)
	if j.ID != 0 { // A job that is being counted has no id yet.
		before = j.ID
	}
	if !j.Mark.IsZero() {
		before = min(before, j.Mark.LastID+1)
	}
	return before
}

// EndedBy returns the time by which a delivery must have ended for a replay to cover it.
func (j *Job) EndedBy() time.Time {
	return Earliest(j.CreatedAt, j.Mark.At)
}
