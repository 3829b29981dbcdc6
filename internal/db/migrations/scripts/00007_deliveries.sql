-- The job that counted the delivery as cancelled, and the largest batch that it may go in. Both are mostly NULL.
ALTER TABLE deliveries ADD COLUMN cancel_job_id BIGINT;
ALTER TABLE deliveries ADD COLUMN batch_limit BIGINT;

-- Who or what last cancelled the delivery, as JSON. It is NULL for most, and means something only while it is cancelled.
ALTER TABLE deliveries ADD COLUMN cancellation {BYTES};

-- When the delivery was last put back or redelivered after it had ended. It is NULL for most.
-- Unlike changed_at, a failed attempt does not change it.
ALTER TABLE deliveries ADD COLUMN requeued_at BIGINT;

-- The kind of an attempt's error, if it got no status code.
ALTER TABLE attempts ADD COLUMN fault TEXT NOT NULL DEFAULT '';

-- Events that a job cancelled for one webhook, or with a webhook_ref of 0 for all.
-- A webhook that missed such an event has no delivery that could say so.
CREATE TABLE cancelled_events (
    event_ref   BIGINT NOT NULL,
    webhook_ref BIGINT NOT NULL,
    org_id      BIGINT NOT NULL,
    marked_at   BIGINT NOT NULL,
    PRIMARY KEY (event_ref, webhook_ref)
) {CLUSTERED};
