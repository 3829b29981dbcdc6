-- This view has the events that are not in events_not_indexed.
CREATE VIEW events_indexed_in_feed AS SELECT org_id, accepted_at, ref FROM events;
