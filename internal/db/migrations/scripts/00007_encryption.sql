-- Each org has a data key, which the master key wraps. The installation has one too, under the org id 0.
-- Rows are only added at the end and overwritten in place. So SQLite never leaves a copy of a destroyed key in a page.
CREATE TABLE data_keys (
    position      {ROW KEY},
    id            BIGINT NOT NULL UNIQUE,
    master_key_id BIGINT NOT NULL,
    wrapped       {BYTES} NOT NULL
);
-- The store gives each org its key when it opens the database, since SQL cannot.
ALTER TABLE org_counters ADD COLUMN data_key_id BIGINT NOT NULL DEFAULT 0;

-- A rotation of the master key waits until every running node has the new key.
ALTER TABLE nodes ADD COLUMN master_key_id BIGINT NOT NULL DEFAULT 0;

-- Older rows are encrypted in the background, in stages. These say how far that has come. The stage 0 means done.
ALTER TABLE installation ADD COLUMN encryption_stage BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installation ADD COLUMN encrypted_through BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installation ADD COLUMN encryption_end BIGINT NOT NULL DEFAULT 0;
UPDATE installation SET encryption_stage = 1 WHERE master_key_check IS NOT NULL OR EXISTS (SELECT 1 FROM events);
