-- The release of format 1 names its columns, so it goes on working beside these.

-- The idempotency key that an event was published under: the key's SHA-256, and then the request's.
ALTER TABLE events ADD COLUMN claim {BYTES};

-- The version of the Go values that are sealed in the row.
ALTER TABLE idempotent_answers ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
