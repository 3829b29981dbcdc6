package hook

import "time"

// Tally counts the attempts of one hour.
type Tally struct {
	Hour                time.Time
	Successes, Failures int64
	// Took is the sum of their durations.
	Took      time.Duration
	Durations Histogram
}

// Add takes in another tally's counts.
func (t *Tally) Add(other Tally) {
	t.Successes, t.Failures, t.Took = t.Successes+other.Successes, t.Failures+other.Failures, t.Took+other.Took
	t.Durations.Add(&other.Durations)
}

// Count adds an attempt. If it opens a new hour, the tally of the last is returned, to be kept.
func (t *Tally) Count(attempt *Attempt) (closed Tally) {
	if hour := attempt.StartedAt.Add(attempt.Duration).UTC().Truncate(time.Hour); !hour.Equal(t.Hour) {
		closed, *t = *t, Tally{Hour: hour}
	}
	t.Durations.Count(attempt.Duration)
	if t.Took += attempt.Duration; attempt.Succeeded() {
		t.Successes++
	} else {
		t.Failures++
	}
	return closed
}

// Quantile returns zero unless every attempt's duration is known, which it is not for those of format 1.
func (t *Tally) Quantile(share float64) time.Duration {
	if t.Durations.Total() < t.Successes+t.Failures {
		return 0
	}
	return t.Durations.Quantile(share)
}

// Mean is the mean duration of an attempt.
func (t Tally) Mean() time.Duration { return t.Took / time.Duration(max(1, t.Successes+t.Failures)) }
