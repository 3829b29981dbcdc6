-- An erasure finds a kept message by the id of the event that it would become. The next step fills these columns.
ALTER TABLE postponed_messages ADD COLUMN event_id {NAME};
ALTER TABLE rejected_messages ADD COLUMN event_id {NAME};
CREATE INDEX postponed_messages_by_event ON postponed_messages (event_id, org_id);
CREATE INDEX rejected_messages_by_event ON rejected_messages (event_id, org_id);

-- A hash of the whole message finds a repeat in one lookup, however many messages share a message id.
ALTER TABLE rejected_messages ADD COLUMN digest {BYTES};
CREATE INDEX rejected_messages_by_digest ON rejected_messages (digest);
DROP INDEX rejected_messages_by_message;

-- A job reads an org's messages in order of id.
DROP INDEX rejected_messages_by_org;
CREATE INDEX rejected_messages_by_org ON rejected_messages (org_id, id);

-- How far an erase job has come through the kept messages, which it covers before the events.
ALTER TABLE jobs ADD COLUMN at_message_id BIGINT NOT NULL DEFAULT 0;

-- A message whose org is ambiguous is not deleted for one org alone. This is the org that has asked for its erasure.
ALTER TABLE rejected_messages ADD COLUMN erased_for_org_id BIGINT NOT NULL DEFAULT 0;
