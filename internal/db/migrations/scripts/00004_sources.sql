-- Messages from sources that could not become events.
CREATE TABLE rejected_messages (
    id          {ROW KEY},
    source      {NAME} NOT NULL,
    message_id  {NAME} NOT NULL,
    org_id      BIGINT NOT NULL,
    default_org TEXT NOT NULL,
    reason      TEXT NOT NULL,
    rejected_at BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    headers     {BYTES},
    body        {BYTES}
);
CREATE INDEX rejected_messages_by_message ON rejected_messages (message_id, source);
CREATE INDEX rejected_messages_by_org ON rejected_messages (org_id);
CREATE INDEX rejected_messages_by_time ON rejected_messages (rejected_at);

-- Messages from sources that wait for their org's filters. Each org's are published in the order of their ids.
CREATE TABLE postponed_messages (
    id           {ROW KEY},
    source       {NAME} NOT NULL,
    message_id   {NAME} NOT NULL,
    org_id       BIGINT NOT NULL,
    default_org  TEXT NOT NULL,
    postponed_at BIGINT NOT NULL,
    headers      {BYTES},
    body         {BYTES}
);
CREATE INDEX postponed_messages_by_org ON postponed_messages (org_id, id);
