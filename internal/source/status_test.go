package source_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/arauto-webhooks/arauto/internal/testbed/expect"
)

func TestANodeWithoutTheLockDoesNotReportTheSourceAsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, false)
		w.run(time.Second)
		w.expectMetric(`arauto_source_up{source="shop"} 1`)

		w.backend.isLockedElsewhere = true
		w.run(time.Second)
		expect.Lacks(t, strings.Join(w.sourceMetrics(), "\n"), `arauto_source_up{source="shop"}`)

		w.backend.isLockedElsewhere = false
		w.run(time.Second)
		w.expectMetric(`arauto_source_up{source="shop"} 1`)
	})
}

func TestAFailureStaysReportedWhileAnotherNodeHasTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, false)
		w.backend.settleErr = errors.New("the rows cannot be deleted")
		w.run(time.Minute)
		w.expectMetric(`arauto_source_up{source="shop"} 0`)

		w.backend.settleErr = nil
		w.backend.isLockedElsewhere = true
		w.run(time.Minute)
		w.expectMetric(`arauto_source_up{source="shop"} 0`)
		expect.Lacks(t, w.log.String(), "being read again")

		w.backend.isLockedElsewhere = false
		w.run(time.Second)
		w.expectMetric(`arauto_source_up{source="shop"} 1`)
	})
}
