package service

import (
	"testing"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestAWindowEndsAMinuteAfterItsFirstUse(t *testing.T) {
	var counted meter[string]
	start := time.Now()
	counted.add("idle", start)
	var counts []int64
	for _, seconds := range []int{10, 69, 70, 129} {
		counts = append(counts, counted.add("busy", start.Add(time.Duration(seconds)*time.Second)).count)
	}
	expect.Equal(t, counts, []int64{1, 2, 1, 2})
	expect.Equal(t, len(counted.windows), 1)
}
