package hook

import (
	"math"
	"time"
)

// Histogram counts durations in buckets. The first bucket ends at 1 ms, each later one ends at √2 times the end of the
// one before, and the last has no end. The buckets are part of the stored format.
type Histogram [34]int64

// Count adds a duration.
func (h *Histogram) Count(took time.Duration) {
	milliseconds := max(1, float64(took)/float64(time.Millisecond))
	bucket := math.Ceil(2 * math.Log2(milliseconds))
	h[min(len(h)-1, int(bucket))]++
}

// Add adds another histogram's counts.
func (h *Histogram) Add(other *Histogram) {
	for bucket, count := range other {
		h[bucket] += count
	}
}

// Total is how many durations were counted.
func (h *Histogram) Total() int64 {
	var total int64
	for _, count := range h {
		total += count
	}
	return total
}

// Quantile estimates the duration that a share, from 0 to 1, of the counted durations did not exceed. The estimate is
// in the same bucket as the true value.
func (h *Histogram) Quantile(share float64) time.Duration {
	rank := share * float64(h.Total())
	start := 0.0
	for bucket, count := range h {
		end := math.Exp2(float64(bucket)/2) * float64(time.Millisecond)
		if count > 0 && rank <= float64(count) {
			return time.Duration(start + (end-start)*rank/float64(count))
		}
		rank -= float64(count)
		start = end
	}
	return 0
}
