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

// Add adds another tally's counts.
func (t *Tally) Add(other Tally) {
	t.Successes += other.Successes
	t.Failures += other.Failures
	t.Took += other.Took
	t.Durations.Add(&other.Durations)
}

// Count adds an attempt. If the attempt starts a new hour, Count returns the previous hour's tally,
// which the caller must store. Otherwise it returns the zero value.
func (t *Tally) Count(attempt *Attempt) Tally {
	var previous Tally
	hour := attempt.StartedAt.Add(attempt.Duration).UTC().Truncate(time.Hour)
	if !hour.Equal(t.Hour) {
		previous = *t
		*t = Tally{Hour: hour}
	}

	t.Durations.Count(attempt.Duration)
	t.Took += attempt.Duration
	if attempt.Succeeded() {
		t.Successes++
	} else {
		t.Failures++
	}
	return previous
}

// Quantile estimates a quantile of the durations. It returns zero if some are unknown, as they are for attempts that
// were stored in format 1.
func (t *Tally) Quantile(share float64) time.Duration {
	if t.Durations.Total() < t.Successes+t.Failures {
		return 0
	}
	return t.Durations.Quantile(share)
}

// Mean is the mean duration of an attempt.
func (t Tally) Mean() time.Duration { return t.Took / time.Duration(max(1, t.Successes+t.Failures)) }
