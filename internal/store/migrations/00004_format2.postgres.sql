-- A table that is published for change capture cannot be updated without a key.
ALTER TABLE installation ADD COLUMN one BIGINT PRIMARY KEY DEFAULT 1;

-- The data is compressed already.
ALTER TABLE events ALTER COLUMN stored_data SET STORAGE EXTERNAL;
