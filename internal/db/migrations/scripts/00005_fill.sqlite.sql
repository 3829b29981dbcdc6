-- Indexes the next rows past the marks, and is run until none is left.
INSERT INTO deferred_feed SELECT org_id, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks) ORDER BY ref LIMIT 2000;
INSERT INTO deferred_types SELECT org_id, type, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks) ORDER BY ref LIMIT 2000;
INSERT INTO deferred_objects SELECT * FROM (
    SELECT object_id, org_id, accepted_at, ref FROM events WHERE ref > (SELECT events_through FROM deferred_marks) ORDER BY ref LIMIT 2000) WHERE object_id <> '';
INSERT INTO deferred_log SELECT webhook_ref, id FROM deliveries WHERE id > (SELECT deliveries_through FROM deferred_marks) ORDER BY id LIMIT 2000;
UPDATE deferred_marks SET
    events_through = (SELECT COALESCE(MAX(ref), events_through) FROM (SELECT ref FROM events WHERE ref > events_through ORDER BY ref LIMIT 2000)),
    deliveries_through = (SELECT COALESCE(MAX(id), deliveries_through) FROM (SELECT id FROM deliveries WHERE id > deliveries_through ORDER BY id LIMIT 2000));
