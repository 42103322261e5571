-- Two servers may come here at once.
SELECT pg_advisory_xact_lock(hashtext('relevo'));

-- One row: which board this is, where its log ends, and which server may write.
CREATE TABLE IF NOT EXISTS relevo_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    format bigint NOT NULL,
    board bytea NOT NULL,
    secret bytea NOT NULL,
    -- Set while the board is being moved here, and once it has been moved away.
    closed boolean NOT NULL,
    -- The log's last event.
    seq bigint NOT NULL DEFAULT 0,
    -- Raised whenever the lead is taken or given up.
    epoch bigint NOT NULL DEFAULT 0,
    -- When the lead is free again, unless it is renewed.
    lease timestamptz NOT NULL DEFAULT '-infinity',
    -- The URL at which the leader listens.
    leader text
);

-- The log: each frame under the number of its first event, not compressed.
CREATE TABLE IF NOT EXISTS relevo_frames (first bigint PRIMARY KEY, bytes bytea NOT NULL);
ALTER TABLE relevo_frames ALTER bytes SET STORAGE EXTERNAL;

-- The recorded files, each with the time when it was last put.
CREATE TABLE IF NOT EXISTS relevo_files (
    hash bytea PRIMARY KEY,
    bytes bytea NOT NULL,
    stored timestamptz NOT NULL
);

-- The files that hold the API's tokens, which all servers share.
CREATE TABLE IF NOT EXISTS relevo_keys (name text PRIMARY KEY, content text NOT NULL);
