-- Rows from format 1 lack one of their two times.
UPDATE orgs SET updated_at = created_at WHERE updated_at = 0;
UPDATE webhooks SET updated_at = created_at WHERE updated_at = 0;
UPDATE event_types SET created_at = updated_at WHERE created_at = 0;
