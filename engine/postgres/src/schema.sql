-- Two servers may come here at once.
SELECT pg_advisory_xact_lock(hashtext('relevo'));

CREATE TABLE IF NOT EXISTS relevo_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    format bigint NOT NULL,
    board bytea NOT NULL,
    secret bytea NOT NULL,
    -- While it is being moved here, and once it has been moved away.
    closed boolean NOT NULL,
    seq bigint NOT NULL DEFAULT 0,
    epoch bigint NOT NULL DEFAULT 0,
    lease timestamptz NOT NULL DEFAULT '-infinity',
    leader text
);
CREATE TABLE IF NOT EXISTS relevo_frames (first bigint PRIMARY KEY, bytes bytea NOT NULL);
ALTER TABLE relevo_frames ALTER bytes SET STORAGE EXTERNAL;
CREATE TABLE IF NOT EXISTS relevo_files (hash bytea PRIMARY KEY, bytes bytea NOT NULL, stored timestamptz NOT NULL);
CREATE TABLE IF NOT EXISTS relevo_keys (name text PRIMARY KEY, content text NOT NULL);
