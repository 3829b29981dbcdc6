-- Second names, notes and channels. A column that holds JSON is NULL where there is nothing.
ALTER TABLE orgs ADD COLUMN imported_id {NAME} NOT NULL DEFAULT '';
ALTER TABLE orgs ADD COLUMN metadata {BYTES};
ALTER TABLE orgs ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX orgs_by_imported_id ON orgs (imported_id) WHERE imported_id <> '';

ALTER TABLE webhooks ADD COLUMN uid {NAME} NOT NULL DEFAULT '';
ALTER TABLE webhooks ADD COLUMN metadata {BYTES};
ALTER TABLE webhooks ADD COLUMN channels TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX webhooks_by_uid ON webhooks (org_id, uid) WHERE uid <> '';

ALTER TABLE events ADD COLUMN extras {BYTES};

ALTER TABLE event_types ADD COLUMN archived BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE event_types ADD COLUMN deprecated BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE event_types ADD COLUMN group_name TEXT NOT NULL DEFAULT '';
ALTER TABLE event_types ADD COLUMN versions {BYTES};
ALTER TABLE event_types ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
