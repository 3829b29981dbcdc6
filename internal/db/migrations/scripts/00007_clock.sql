-- An event's true time of acceptance, where its position in the feed is ahead of that: see position.go.
ALTER TABLE events ADD COLUMN clock_at BIGINT;
ALTER TABLE org_counters ADD COLUMN ahead_through BIGINT NOT NULL DEFAULT 0;
ALTER TABLE org_counters ADD COLUMN ahead_by_ns BIGINT NOT NULL DEFAULT 0;

-- When the janitor last looked at the clock, and until when it lets nothing expire because the clock jumped.
ALTER TABLE installation ADD COLUMN clock_seen_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installation ADD COLUMN expiry_resumes_at BIGINT NOT NULL DEFAULT 0;
UPDATE installation SET clock_seen_at = (SELECT MAX(last_accepted_at) FROM org_counters);
