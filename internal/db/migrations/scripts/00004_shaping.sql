-- A webhook's transformation, batch and overrides are in its sealed part. Publishing needs its pinned version.
ALTER TABLE webhooks ADD COLUMN api_version TEXT NOT NULL DEFAULT '';

ALTER TABLE jobs ADD COLUMN event_id TEXT NOT NULL DEFAULT '';

-- A broadcast's event, as JSON, for as long as its job runs.
CREATE TABLE broadcasts (
    job_id {ROW KEY},
    event  {BYTES} NOT NULL
);
