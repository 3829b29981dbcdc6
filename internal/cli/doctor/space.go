package doctor

import (
	"fmt"
	"time"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	day      = 24 * time.Hour

	// minFreeBytes is the least free space that is not a problem by itself.
	minFreeBytes = gibibyte
	// minHistory is how old the oldest event must be for the traffic to be estimated.
	minHistory = time.Hour
)

// checkDiskSpace estimates from the last day's traffic whether the events of a whole retention period fit the disk.
func (f *facts) checkDiskSpace() Finding {
	const space = check("disk")
	const remedy = "Add disk, or shorten --retention."

	free, isFreeKnown := f.freeBytes()
	freeText := "The free space cannot be read from here."
	if isFreeKnown {
		freeText = formatBytes(free) + " is free."
	}
	if isFreeKnown && free < minFreeBytes {
		return space.problem("Only %s", freeText).withRemedy(remedy)
	}

	daily, isRateKnown := f.dailyBytes()
	if !isRateKnown {
		return space.unknown("%s The growth rate cannot be estimated from less than an hour of events.", freeText)
	}
	retained := daily * float64(f.settings.Retention) / float64(day)
	estimate := fmt.Sprintf("%s At the last day's rate, about %s a day, the events take about %s.",
		freeText, formatBytes(daily), formatBytes(retained))
	if !isFreeKnown {
		return space.unknown("%s", estimate)
	}

	growth := retained - float64(f.Database.UsedBytes)
	if growth > free {
		return space.problem("%s The disk could be full in %.1f days.", estimate, free/daily).withRemedy(remedy)
	}
	return space.fine("%s", estimate)
}

// freeBytes returns the free space on the disk and inside SQLite's file. It returns false if that is not known.
func (f *facts) freeBytes() (float64, bool) {
	if f.disk == nil || f.disk.freeBytes == unknownFreeBytes {
		return 0, false
	}

	free := float64(f.disk.freeBytes)
	if f.Database != nil {
		free += float64(f.Database.SpareBytes)
	}
	return free, true
}

// dailyBytes estimates how much is stored in a day. It returns false if there are too few events to tell.
func (f *facts) dailyBytes() (float64, bool) {
	if f.Database == nil || f.Database.Oldest.IsZero() {
		return 0, false
	}
	history := f.now.Sub(f.Database.Oldest)
	if history < minHistory {
		return 0, false
	}

	// A history of less than a day is scaled up to a whole day.
	lastDayBytes := float64(f.Database.UsedBytes) * f.Database.LastDayShare
	return lastDayBytes * float64(day) / float64(min(day, history)), true
}

func formatBytes(size float64) string {
	if size < gibibyte {
		return fmt.Sprintf("%.1f MiB", size/mebibyte)
	}
	return fmt.Sprintf("%.1f GiB", size/gibibyte)
}
