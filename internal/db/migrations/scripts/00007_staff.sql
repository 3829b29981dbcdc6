-- The people who have signed in through single sign-on. Their roles come from the settings, by group or by address.
CREATE TABLE staff (
    id             {NAME} PRIMARY KEY,
    issuer         {NAME} NOT NULL,
    subject        {NAME} NOT NULL,
    name           TEXT NOT NULL,
    verified_email {NAME} NOT NULL,
    group_names    {BYTES},
    created_at     BIGINT NOT NULL,
    signed_in_at   BIGINT NOT NULL,
    barred_at      BIGINT NOT NULL
);
CREATE UNIQUE INDEX staff_by_subject ON staff (issuer, subject);

-- A session or a portal link comes from a key, or else from a staff member. key_id has the id of either.
ALTER TABLE sessions ADD COLUMN is_from_staff BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE api_keys ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE api_keys ADD COLUMN last_used_at BIGINT NOT NULL DEFAULT 0;
-- The operator's keys that could do everything become owners. Those that could only publish keep their role's name.
UPDATE api_keys SET role = 'owner' WHERE org_id = 0 AND role = 'operator';

-- When an org is deleted, its audit entries become the installation's, and remember whose they were.
ALTER TABLE audit ADD COLUMN deleted_org_id BIGINT;
