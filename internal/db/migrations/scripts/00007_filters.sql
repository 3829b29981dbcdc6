-- Why filters left the event out: a missing field, or the cause of a failure. See routing.go. Erasure clears it.
ALTER TABLE events ADD COLUMN filter_notes {BYTES};

-- How many events a filter.failed alert has gathered.
ALTER TABLE alerts ADD COLUMN failed_events BIGINT NOT NULL DEFAULT 0;
-- When the earliest of those events was accepted, which is where a recover must start.
ALTER TABLE alerts ADD COLUMN first_failed_at BIGINT NOT NULL DEFAULT 0;
