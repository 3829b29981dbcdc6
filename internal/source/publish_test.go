package source

import "testing"

func TestAnOrgsRowsInALaterPageWaitForItsSkippedRows(t *testing.T) {
	// The second page skips org 1 by one of its names, and finds a newer row of that org under another name.
	oldest := &Message{orgID: 1, Page: 0}
	underOtherName := &Message{orgID: 1, Page: 1}
	otherOrg := &Message{orgID: 2, Page: 1}

	groups := groupByOrg([]*Message{oldest, underOtherName, otherOrg})
	if len(groups[1]) != 1 || groups[1][0] != oldest {
		t.Errorf("org 1 has %d messages to publish, want only the one from its first page", len(groups[1]))
	}
	if len(groups[2]) != 1 {
		t.Errorf("org 2 has %d messages to publish, want 1", len(groups[2]))
	}
}
