-- The release of format 1 reads this table, and then refuses the file with a clear message.
CREATE TABLE IF NOT EXISTS goose_db_version (id INTEGER PRIMARY KEY, version_id INTEGER NOT NULL, is_applied INTEGER NOT NULL);
INSERT INTO goose_db_version (version_id, is_applied) VALUES (2, TRUE);

-- SQLite writes each page that a commit changed, whole. An index that starts with the org or the webhook has a
-- page for each, so a commit for 50 orgs would write 50 pages of each such index. These tables take the indexes' place.
-- They are filled a thousand rows at a time, and the rows past the marks are read from their own tables.
CREATE TABLE deferred_marks (events_through BIGINT NOT NULL, deliveries_through BIGINT NOT NULL);
INSERT INTO deferred_marks VALUES (0, 0);

CREATE TABLE deferred_feed (org_id BIGINT, accepted_at BIGINT, ref BIGINT, PRIMARY KEY (org_id, accepted_at, ref)) WITHOUT ROWID;
CREATE TABLE deferred_types (org_id BIGINT, type TEXT, accepted_at BIGINT, ref BIGINT, PRIMARY KEY (org_id, type, accepted_at, ref)) WITHOUT ROWID;
CREATE TABLE deferred_objects (object_id TEXT, org_id BIGINT, accepted_at BIGINT, ref BIGINT, PRIMARY KEY (object_id, org_id, accepted_at, ref)) WITHOUT ROWID;
CREATE TABLE deferred_log (webhook_ref BIGINT, id BIGINT, PRIMARY KEY (webhook_ref, id)) WITHOUT ROWID;

CREATE TRIGGER unindex_event AFTER DELETE ON events BEGIN
    DELETE FROM deferred_feed WHERE org_id = old.org_id AND accepted_at = old.accepted_at AND ref = old.ref;
    DELETE FROM deferred_types WHERE org_id = old.org_id AND type = old.type AND accepted_at = old.accepted_at AND ref = old.ref;
    DELETE FROM deferred_objects WHERE object_id = old.object_id AND org_id = old.org_id AND accepted_at = old.accepted_at AND ref = old.ref;
END;
CREATE TRIGGER unindex_delivery AFTER DELETE ON deliveries BEGIN
    DELETE FROM deferred_log WHERE webhook_ref = old.webhook_ref AND id = old.id;
END;
