-- Resuming a webhook, recovering its deliveries and purging what was deleted are jobs too.
-- Such a job is about one webhook, or has a webhook_ref of 0 if it purges an org.
ALTER TABLE jobs ADD COLUMN webhook_ref BIGINT NOT NULL DEFAULT 0;
-- The stages that are left, one on each line, and how far the first has come.
ALTER TABLE jobs ADD COLUMN stages TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN at_delivery_id BIGINT NOT NULL DEFAULT 0;
-- The missed events that a recover has queued, and those on which the filter failed.
ALTER TABLE jobs ADD COLUMN missed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN filter_failed BIGINT NOT NULL DEFAULT 0;
-- The dry run that the job is limited to: the last id that had been drawn, and the time. Both are 0 if there is none.
ALTER TABLE jobs ADD COLUMN counted_last_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN counted_at BIGINT NOT NULL DEFAULT 0;

-- Deliveries that led their lanes until a running resume put older ones back in front of them.
CREATE TABLE displaced_heads (
    webhook_ref BIGINT NOT NULL,
    delivery_id BIGINT NOT NULL,
    org_id      BIGINT NOT NULL,
    PRIMARY KEY (webhook_ref, delivery_id)
) {CLUSTERED};
