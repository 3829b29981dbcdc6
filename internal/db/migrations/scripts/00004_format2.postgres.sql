-- A table that is published for change capture cannot be updated without a key. An operator may have added one.
DO $$ BEGIN
    IF NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = 'installation'::regclass AND indisprimary) THEN
        ALTER TABLE installation ADD COLUMN one BIGINT PRIMARY KEY DEFAULT 1;
    END IF;
END $$;

-- The data is compressed already.
ALTER TABLE events ALTER COLUMN stored_data SET STORAGE EXTERNAL;
