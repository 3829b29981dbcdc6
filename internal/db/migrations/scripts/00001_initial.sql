-- One schema for both databases. Times are microseconds since 1970, and 0 is "none".
-- Each dialect replaces the words in braces.

CREATE TABLE installation (
    last_org_id     BIGINT NOT NULL,
    -- Rises whenever an org, a key or an enforced schema is changed or removed.
    access_revision BIGINT NOT NULL,
    -- A known text under the master key, by which a wrong key is noticed at start-up.
    key_check       {BYTES}
);
INSERT INTO installation (last_org_id, access_revision) VALUES (0, 0);

{CREATE IDS};

-- An org's lock and counters. The row outlives the org, so that its id is never
-- generated again. Row 0 is the lock on what belongs to no org.
CREATE TABLE org_counters (
    org_id                 {ROW KEY},
    live                   BOOLEAN NOT NULL,
    last_accepted_at       BIGINT NOT NULL,
    pruned_through         BIGINT NOT NULL,
    subscriptions_revision BIGINT NOT NULL
) {OFTEN UPDATED};
INSERT INTO org_counters VALUES (0, TRUE, 0, 0, 0);

CREATE TABLE orgs (
    id                  {ROW KEY},
    name                TEXT NOT NULL,
    external_id         {NAME} NOT NULL,
    admin_emails        TEXT NOT NULL,
    search_text         TEXT NOT NULL,
    locale              TEXT NOT NULL,
    requests_per_minute BIGINT,
    allow_networks      TEXT NOT NULL,
    created_at          BIGINT NOT NULL
);
CREATE UNIQUE INDEX orgs_by_external_id ON orgs (external_id) WHERE external_id <> '';

CREATE TABLE api_keys (
    id         {NAME} PRIMARY KEY,
    org_id     BIGINT NOT NULL,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    hint       TEXT NOT NULL,
    digest     {BYTES} NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL
);
CREATE INDEX api_keys_by_org ON api_keys (org_id, id);

CREATE TABLE event_types (
    name        {NAME} PRIMARY KEY,
    description TEXT NOT NULL,
    json_schema {BYTES},
    example     {BYTES},
    enforce     BOOLEAN NOT NULL,
    updated_at  BIGINT NOT NULL
);

CREATE TABLE webhooks (
    ref                     {ROW KEY},
    org_id                  BIGINT NOT NULL,
    id                      {NAME} NOT NULL,
    description             TEXT NOT NULL,
    payload                 TEXT NOT NULL,
    profile                 {NAME} NOT NULL,
    ordering                TEXT NOT NULL,
    max_in_flight           BIGINT NOT NULL,
    max_requests_per_second DOUBLE PRECISION NOT NULL,
    created_at              BIGINT NOT NULL,
    updated_at              BIGINT NOT NULL,
    -- The URL, the secrets and the credentials, under the master key.
    sealed                  {BYTES} NOT NULL,
    patterns                TEXT NOT NULL,
    filter                  TEXT NOT NULL
);
CREATE UNIQUE INDEX webhooks_by_id ON webhooks (org_id, id);
CREATE INDEX webhooks_by_profile ON webhooks (profile);

-- What traffic changes in a webhook, kept narrow because every commit rewrites it.
CREATE TABLE queues (
    webhook_ref     {ROW KEY},
    org_id          BIGINT NOT NULL,
    revision        BIGINT NOT NULL,
    status          TEXT NOT NULL,
    reason          TEXT NOT NULL,
    stopped_at      BIGINT NOT NULL,
    last_sequence   BIGINT NOT NULL,
    pending         BIGINT NOT NULL,
    redeliveries    BIGINT NOT NULL,
    due_at          BIGINT NOT NULL,
    held_until      BIGINT NOT NULL,
    last_attempt_at BIGINT NOT NULL,
    failures        BIGINT NOT NULL,
    exhaustions     BIGINT NOT NULL,
    last_counted_at BIGINT NOT NULL,
    last_success_at BIGINT NOT NULL,
    failing_since   BIGINT NOT NULL,
    last_error      TEXT NOT NULL,
    alerted         BOOLEAN NOT NULL,
    -- The tally of the last hour with an attempt.
    hour            BIGINT NOT NULL,
    successes       BIGINT NOT NULL,
    failures_in_hour BIGINT NOT NULL,
    took_ns         BIGINT NOT NULL
) {OFTEN UPDATED};
CREATE INDEX queues_due ON queues (due_at) WHERE due_at > 0;
CREATE INDEX queues_stopped ON queues (stopped_at) WHERE stopped_at > 0;

CREATE TABLE events (
    ref         {ROW KEY},
    org_id      BIGINT NOT NULL,
    id          {NAME} NOT NULL,
    type        {NAME} NOT NULL,
    object_type TEXT NOT NULL,
    object_id   TEXT NOT NULL,
    api_version TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    accepted_at BIGINT NOT NULL,
    traceparent TEXT NOT NULL,
    erased      BOOLEAN NOT NULL,
    data        {BYTES} NOT NULL
);
-- The id leads because generated ids rise with time: all orgs then write to one page.
CREATE UNIQUE INDEX events_by_id ON events (id, org_id);
CREATE UNIQUE INDEX events_feed ON events (org_id, accepted_at);
-- The sum makes this the only index with a query's order, so that no planner walks the one above for a rare type.
CREATE INDEX events_feed_by_type ON events (org_id, type, (accepted_at + 0));

CREATE TABLE deliveries (
    webhook_ref     BIGINT NOT NULL,
    id              {ROW NUMBER},
    org_id          BIGINT NOT NULL,
    event_ref       BIGINT NOT NULL,
    sequence        BIGINT NOT NULL,
    status          TEXT NOT NULL,
    attempts        BIGINT NOT NULL,
    step            BIGINT NOT NULL,
    next_attempt_at BIGINT NOT NULL,
    redeliveries    BIGINT NOT NULL,
    changed_at      BIGINT NOT NULL,
    exhausted_at    BIGINT NOT NULL,
    object_lane     {NAME} NOT NULL,
    leads_lane      BOOLEAN NOT NULL,
    {OTHER KEY} (webhook_ref, id)
);
CREATE UNIQUE INDEX deliveries_by_event ON deliveries (event_ref, webhook_ref);
-- The rest are partial, so a delivery that has succeeded is in none of them.
CREATE INDEX deliveries_unsettled ON deliveries (webhook_ref, status, id) WHERE status <> 'succeeded';
CREATE INDEX deliveries_in_lane ON deliveries (webhook_ref, object_lane, id) WHERE object_lane <> '';
CREATE INDEX deliveries_leading ON deliveries (webhook_ref, next_attempt_at, id) WHERE leads_lane;
CREATE INDEX deliveries_to_redeliver ON deliveries (webhook_ref, redeliveries, id) WHERE redeliveries > 0;

CREATE TABLE attempts (
    delivery_id   BIGINT NOT NULL,
    number        BIGINT NOT NULL,
    org_id        BIGINT NOT NULL,
    manual        BOOLEAN NOT NULL,
    started_at    BIGINT NOT NULL,
    duration_ns   BIGINT NOT NULL,
    status_code   BIGINT NOT NULL,
    error         TEXT NOT NULL,
    response_body {BYTES},
    PRIMARY KEY (delivery_id, number)
) {CLUSTERED};

-- Earlier hours' tallies. Webhook 0 has an org's totals, and org 0 those of all.
CREATE TABLE rollups (
    org_id           BIGINT NOT NULL,
    webhook_ref      BIGINT NOT NULL,
    hour             BIGINT NOT NULL,
    successes        BIGINT NOT NULL,
    failures_in_hour BIGINT NOT NULL,
    took_ns          BIGINT NOT NULL,
    PRIMARY KEY (org_id, webhook_ref, hour)
) {CLUSTERED};
CREATE INDEX rollups_by_age ON rollups (hour);

-- Signed-in browsers, and portal links that have not been used.
CREATE TABLE sessions (
    digest     {BYTES} PRIMARY KEY,
    key_id     {NAME} NOT NULL,
    org_id     BIGINT NOT NULL,
    read_only  BOOLEAN NOT NULL,
    is_link    BOOLEAN NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE alerts (
    id          {ROW KEY},
    org_id      BIGINT NOT NULL,
    webhook_ref BIGINT NOT NULL,
    webhook_id  TEXT NOT NULL,
    type        TEXT NOT NULL,
    last_error  TEXT NOT NULL,
    last_answer TEXT NOT NULL,
    pending     BIGINT NOT NULL,
    exhausted   BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    announce_at BIGINT NOT NULL,
    announced   BOOLEAN NOT NULL
);
CREATE INDEX alerts_by_org ON alerts (org_id, id);
CREATE INDEX alerts_by_webhook ON alerts (webhook_ref, type, id);
CREATE INDEX alerts_to_announce ON alerts (announce_at, id) WHERE NOT announced;

-- An announced alert on its way to one recipient. The row goes once it is sent.
CREATE TABLE notices (
    alert_id  BIGINT NOT NULL,
    channel   TEXT NOT NULL,
    recipient TEXT NOT NULL,
    org_id    BIGINT NOT NULL,
    attempts  BIGINT NOT NULL,
    due_at    BIGINT NOT NULL,
    PRIMARY KEY (alert_id, channel, recipient)
);
CREATE INDEX notices_due ON notices (channel, due_at, alert_id);
CREATE INDEX notices_by_recipient ON notices (org_id, channel, recipient, alert_id);

CREATE TABLE idempotent_answers (
    digest      {BYTES} PRIMARY KEY,
    org_id      BIGINT NOT NULL,
    fingerprint {BYTES} NOT NULL,
    created_at  BIGINT NOT NULL,
    sealed      {BYTES} NOT NULL
);
CREATE INDEX idempotent_answers_by_age ON idempotent_answers (created_at);
CREATE INDEX idempotent_answers_by_org ON idempotent_answers (org_id);

-- Deleted webhooks, and deleted orgs (webhook_ref 0), whose rows are still being removed.
CREATE TABLE purges (
    org_id      BIGINT NOT NULL,
    webhook_ref BIGINT NOT NULL,
    PRIMARY KEY (org_id, webhook_ref)
);

-- The rest is used only by a cluster.

CREATE TABLE nodes (
    id         {NAME} PRIMARY KEY,
    leaving    BOOLEAN NOT NULL,
    expires_at BIGINT NOT NULL -- by the database's clock
) {OFTEN UPDATED};

-- A partition is held while its node has a row above.
CREATE TABLE leases (
    partition {ROW KEY},
    node      {NAME} NOT NULL,
    fence     BIGINT NOT NULL
);
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 63)
INSERT INTO leases SELECT n, '', 0 FROM numbers;

CREATE TABLE rate_windows (
    org_id   {ROW KEY},
    reserved BIGINT NOT NULL,
    ends_at  BIGINT NOT NULL
) {OFTEN UPDATED};
