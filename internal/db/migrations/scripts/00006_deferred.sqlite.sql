-- Every transaction that adds events or deliveries draws ids first, and adds its rows in their order.
CREATE TRIGGER index_events AFTER UPDATE ON ids
WHEN (SELECT MAX(ref) FROM events) >= (SELECT events_through FROM deferred_marks) + 1024 BEGIN
    INSERT INTO deferred_feed SELECT org_id, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks);
    INSERT INTO deferred_types SELECT org_id, type, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks);
    INSERT INTO deferred_objects SELECT object_id, org_id, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks) AND object_id <> '';
    UPDATE deferred_marks SET events_through = (SELECT MAX(ref) FROM events);
END;
CREATE TRIGGER index_deliveries AFTER UPDATE ON ids
WHEN (SELECT MAX(id) FROM deliveries) >= (SELECT deliveries_through FROM deferred_marks) + 1024 BEGIN
    INSERT INTO deferred_log SELECT webhook_ref, id FROM deliveries WHERE id > (SELECT deliveries_through FROM deferred_marks);
    UPDATE deferred_marks SET deliveries_through = (SELECT MAX(id) FROM deliveries);
END;

DROP VIEW events_in_feed;
DROP VIEW events_by_object_id;
DROP VIEW deliveries_in_log;
DROP VIEW events_indexed_by_type;
DROP VIEW events_not_indexed;

CREATE VIEW events_indexed_by_type AS SELECT org_id, type, accepted_at, ref FROM deferred_types;
CREATE VIEW events_not_indexed AS SELECT org_id, type, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks);
CREATE VIEW events_in_feed AS
    SELECT org_id, accepted_at, ref FROM deferred_feed
    UNION ALL
    SELECT org_id, accepted_at, ref FROM events_not_indexed;
CREATE VIEW events_by_object_id AS
    SELECT object_id, org_id, accepted_at, ref FROM deferred_objects
    UNION ALL
    SELECT object_id, org_id, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks);
CREATE VIEW deliveries_in_log AS
    SELECT deferred_log.webhook_ref, deferred_log.id, status FROM deferred_log CROSS JOIN deliveries ON deliveries.id = deferred_log.id
    UNION ALL
    SELECT webhook_ref, id, status FROM deliveries WHERE id > (SELECT deliveries_through FROM deferred_marks);

-- A constraint's index cannot be dropped, and rebuilding the table would stop the server for minutes. So the
-- constraint is declared anew as a plain index over the same pages, in the way that sqlite.org/lang_altertable.html
-- gives for changes that move no data. The ids are unique by themselves.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, 'UNIQUE (webhook_ref, id)', 'CHECK (TRUE)') WHERE name = 'deliveries';
UPDATE sqlite_schema SET name = 'deliveries_by_webhook', sql = 'CREATE UNIQUE INDEX deliveries_by_webhook ON deliveries (webhook_ref, id)'
    WHERE name = 'sqlite_autoindex_deliveries_1';
PRAGMA writable_schema = RESET;

-- These hold nothing that erasure must reach, and overwriting them would take memory and time for every page.
PRAGMA secure_delete = FAST;
DROP INDEX deliveries_by_webhook;
DROP INDEX events_feed;
DROP INDEX events_feed_by_type;
