package hook

import "time"

// Tally counts the attempts of one hour.
type Tally struct {
	Hour                time.Time
	Successes, Failures int64
	// Took is the sum of their durations.
	Took time.Duration
}

// Add takes in another tally's counts.
func (t *Tally) Add(other Tally) {
	t.Successes, t.Failures, t.Took = t.Successes+other.Successes, t.Failures+other.Failures, t.Took+other.Took
}

// Count adds an attempt. If it opens a new hour, the tally of the last is returned, to be kept.
func (t *Tally) Count(attempt *Attempt) (closed Tally) {
	if hour := attempt.StartedAt.Add(attempt.Duration).UTC().Truncate(time.Hour); !hour.Equal(t.Hour) {
		closed, *t = *t, Tally{Hour: hour}
	}
	if t.Took += attempt.Duration; attempt.Succeeded() {
		t.Successes++
	} else {
		t.Failures++
	}
	return closed
}
