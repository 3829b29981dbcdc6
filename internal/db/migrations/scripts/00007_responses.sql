-- Long response bodies, compressed, and stored once for all of a webhook's attempts that got the same one.
CREATE TABLE response_bodies (
    id     {ROW KEY},
    org_id BIGINT NOT NULL,
    body   {BYTES} NOT NULL
);

ALTER TABLE attempts ADD COLUMN response_id BIGINT;
CREATE INDEX attempts_by_response ON attempts (response_id) WHERE response_id IS NOT NULL;
