-- The release of format 1 names its columns, so it goes on working beside these.
{STOP WRITERS}

-- The idempotency key that an event was published under: the key's SHA-256, and then the request's.
ALTER TABLE events ADD COLUMN claim {BYTES};

-- The version of the Go values that are sealed in the row.
ALTER TABLE idempotent_answers ADD COLUMN version BIGINT NOT NULL DEFAULT 1;

-- Whether someone cancelled the delivery, and whether it is owed only because its filter cost too much.
ALTER TABLE deliveries ADD COLUMN dismissed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE deliveries ADD COLUMN unfiltered BOOLEAN NOT NULL DEFAULT FALSE;

-- A first attempt that succeeded, which is what nearly every delivery has. Any other attempt is a row of attempts.
ALTER TABLE deliveries ADD COLUMN first_started_at BIGINT;
ALTER TABLE deliveries ADD COLUMN first_duration_ns BIGINT;
ALTER TABLE deliveries ADD COLUMN first_status_code BIGINT;
ALTER TABLE deliveries ADD COLUMN first_response_body {BYTES};
