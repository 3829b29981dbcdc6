-- A row here says that the database is a backup, and that its restore has not been completed. There is at most one.
-- "arauto backup" also creates this table in the copy of an older format, so it may exist already.
CREATE TABLE IF NOT EXISTS restore_mark (backup_at BIGINT PRIMARY KEY);

-- The completed restores. Each skipped the ids above skipped_after, up to skipped_through.
CREATE TABLE restores (
    skipped_through {ROW KEY},
    skipped_after   BIGINT NOT NULL,
    backup_at       BIGINT NOT NULL,
    completed_at    BIGINT NOT NULL
);

-- The time of the backup, in a hold that a restore has started.
ALTER TABLE holds ADD COLUMN backup_at BIGINT NOT NULL DEFAULT 0;
