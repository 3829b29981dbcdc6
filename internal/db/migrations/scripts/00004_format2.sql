{STOP NODES}

-- The release of format 1 looks at the schema's version only when it starts. It would send compressed data as it is,
-- and miss the idempotency keys that are kept with events. So a column is renamed that it reads before it
-- answers /readyz or renews its lease, before it accepts a key, before it writes, and before it reads an event.
ALTER TABLE installation RENAME COLUMN key_check TO master_key_check;
ALTER TABLE installation RENAME COLUMN access_revision TO directory_revision;
ALTER TABLE org_counters RENAME COLUMN subscriptions_revision TO webhooks_revision;
-- JSON, or the byte 1 and then an S2 block of it.
ALTER TABLE events RENAME COLUMN data TO stored_data;

-- Erasure finds an alert's excerpt of an answer through the attempts, which go with their webhook.
UPDATE alerts SET last_answer = '' WHERE last_answer <> '' AND NOT EXISTS (SELECT 1 FROM webhooks WHERE ref = webhook_ref);

-- Lists by org and by webhook are read through these views, so that a database may index them in its own way.
CREATE VIEW events_in_feed AS SELECT org_id, accepted_at, ref FROM events;
CREATE VIEW deliveries_in_log AS SELECT webhook_ref, id, status FROM deliveries;
-- Each event is in one of the next two. The sum is as the index events_feed_by_type has it.
CREATE VIEW events_indexed_by_type AS SELECT org_id, type, accepted_at + 0 AS accepted_at, ref FROM events;
CREATE VIEW events_not_indexed AS SELECT org_id, type, accepted_at, ref FROM events WHERE FALSE;
