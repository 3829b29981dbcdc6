-- What is kept to find, stop and prove things.

-- How many deliveries the event made, and the subscribed webhooks that got none, with why: see routing.go.
ALTER TABLE events ADD COLUMN routing {BYTES};
CREATE VIEW events_by_object_id AS SELECT object_id, org_id, accepted_at, ref FROM events WHERE object_id <> '';

-- An attempt's request, by reference, and its answer's headers: see exchange.go.
ALTER TABLE attempts ADD COLUMN exchange {BYTES};
ALTER TABLE deliveries ADD COLUMN first_exchange {BYTES};

-- A webhook and its profile as they were when some attempts were made.
CREATE TABLE snapshots (
    id          {ROW KEY},
    webhook_ref BIGINT NOT NULL,
    org_id      BIGINT NOT NULL,
    -- 0 while it is its queue's. No event that was accepted later was sent with it.
    replaced_at BIGINT NOT NULL,
    sealed      {BYTES} NOT NULL
);
CREATE INDEX snapshots_by_webhook ON snapshots (webhook_ref);
CREATE INDEX snapshots_replaced ON snapshots (replaced_at) WHERE replaced_at > 0;
ALTER TABLE queues ADD COLUMN snapshot_id BIGINT NOT NULL DEFAULT 0;

-- A histogram, as pairs of a bucket and its count, each number followed by a space.
ALTER TABLE queues ADD COLUMN durations TEXT NOT NULL DEFAULT '';
ALTER TABLE queues ADD COLUMN excused_ns BIGINT NOT NULL DEFAULT 0;
ALTER TABLE rollups ADD COLUMN durations TEXT NOT NULL DEFAULT '';

-- Org 0 is every org.
CREATE TABLE holds (
    org_id     {ROW KEY},
    since      BIGINT NOT NULL,
    reason     TEXT NOT NULL,
    actor_type TEXT NOT NULL,
    actor_id   TEXT NOT NULL,
    actor_name TEXT NOT NULL
);

CREATE TABLE jobs (
    id              {ROW KEY},
    org_id          BIGINT NOT NULL,
    action          TEXT NOT NULL,
    only_event_id   TEXT NOT NULL,
    patterns        TEXT NOT NULL,
    object_type     TEXT NOT NULL,
    object_id       TEXT NOT NULL,
    channel         TEXT NOT NULL,
    since           BIGINT NOT NULL,
    until           BIGINT NOT NULL,
    webhook_id      TEXT NOT NULL,
    delivery_status TEXT NOT NULL,
    status          TEXT NOT NULL,
    matched         BIGINT NOT NULL,
    counted         BOOLEAN NOT NULL,
    done            BIGINT NOT NULL,
    skipped         BIGINT NOT NULL,
    at_org_id       BIGINT NOT NULL,
    through         BIGINT NOT NULL,
    error           TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    ended_at        BIGINT NOT NULL,
    actor_type      TEXT NOT NULL,
    actor_id        TEXT NOT NULL,
    actor_name      TEXT NOT NULL
) {OFTEN UPDATED};
CREATE INDEX jobs_by_org ON jobs (org_id, id);
CREATE INDEX jobs_by_end ON jobs (ended_at);

CREATE TABLE audit (
    id          {ROW KEY},
    at          BIGINT NOT NULL,
    org_id      BIGINT NOT NULL,
    action      {NAME} NOT NULL,
    target_type TEXT NOT NULL,
    target_id   {NAME} NOT NULL,
    ip          TEXT NOT NULL,
    -- JSON, which for a webhook holds its URL and is therefore under the master key.
    changes     {BYTES},
    actor_type  TEXT NOT NULL,
    actor_id    TEXT NOT NULL,
    actor_name  TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at, id);
CREATE INDEX audit_by_org ON audit (org_id, at, id);
CREATE INDEX audit_by_target ON audit (target_id, org_id, at, id);

-- Who made a key.
ALTER TABLE api_keys ADD COLUMN actor_type TEXT NOT NULL DEFAULT '';
ALTER TABLE api_keys ADD COLUMN actor_id TEXT NOT NULL DEFAULT '';
ALTER TABLE api_keys ADD COLUMN actor_name TEXT NOT NULL DEFAULT '';

-- Whom a portal link is for, how long its session lasts (0 is the default), and whether it is kept from the org's keys.
ALTER TABLE sessions ADD COLUMN user_name TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN lifetime_ns BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN barred_from_keys BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX sessions_by_org ON sessions (org_id);
