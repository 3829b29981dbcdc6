CREATE TABLE arauto_inbox (
    position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, feed_position BIGINT NOT NULL DEFAULT 0,
    state TEXT NOT NULL DEFAULT 'pending', attempts BIGINT NOT NULL DEFAULT 0, retry_at BIGINT NOT NULL DEFAULT 0,
    changed_at BIGINT NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '', newest_of TEXT UNIQUE, body BLOB NOT NULL
);
CREATE INDEX arauto_inbox_by_state ON arauto_inbox (state, position);
CREATE TABLE arauto_inbox_feed (one INTEGER PRIMARY KEY, next_cursor TEXT NOT NULL, last_position BIGINT NOT NULL);
INSERT INTO arauto_inbox_feed VALUES (1, 'kept', 3);
INSERT INTO arauto_inbox (id, feed_position, state, attempts, changed_at, error, body) VALUES
    ('done', 1, 'done', 0, 99999999999999, '', CAST('{"id":"done","type":"a"}' AS BLOB)),
    ('failed', 2, 'failed', 9, 1, 'why', CAST('{"id":"failed","type":"a"}' AS BLOB)),
    ('pending', 3, 'pending', 0, 0, '', CAST('{"id":"pending","type":"a"}' AS BLOB));
