CREATE TABLE IF NOT EXISTS runs (
    session text PRIMARY KEY,
    status text NOT NULL,
    record text NOT NULL,
    changed timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS runs_going_on ON runs (changed) WHERE status IN ('queued', 'running');

-- What the file form keeps in a run's folder, under the same names.
CREATE TABLE IF NOT EXISTS parts (
    session text,
    name text COLLATE "C",
    data bytea NOT NULL,
    PRIMARY KEY (session, name)
);

CREATE TABLE IF NOT EXISTS events (
    session text,
    number bigint GENERATED ALWAYS AS IDENTITY,
    type text NOT NULL,
    line text NOT NULL,
    PRIMARY KEY (session, number)
);

-- A row counts only while some connection has the advisory lock `holder`.
CREATE TABLE IF NOT EXISTS locks (
    name text PRIMARY KEY,
    holder bigint NOT NULL,
    token text NOT NULL,
    note text NOT NULL,
    session text,
    attempt timestamptz
);

-- When the latest worker was given the run, by the scheduler's clock.
CREATE TABLE IF NOT EXISTS attempts (session text PRIMARY KEY, began timestamptz NOT NULL);

-- The latest text at each path in the project, and the hashes of all that it has replaced.
CREATE TABLE IF NOT EXISTS documents (
    path text PRIMARY KEY,
    session text NOT NULL,
    data bytea,
    known text[] NOT NULL,
    change bigserial
);
CREATE INDEX IF NOT EXISTS documents_by_change ON documents (change);
CREATE INDEX IF NOT EXISTS documents_by_session ON documents (session);

CREATE OR REPLACE FUNCTION is_alive(holder bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT NOT pg_try_advisory_xact_lock_shared(holder)
$$;

-- The share lock makes a takeover wait for a write that has passed the fence.
CREATE OR REPLACE FUNCTION fence(lock_name text, own_token text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM locks WHERE name = lock_name AND token = own_token FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'taken over' USING ERRCODE = 'BG001';
    END IF;
END $$;

CREATE OR REPLACE FUNCTION take_over(run text, attempt_began timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO attempts VALUES (run, attempt_began)
        ON CONFLICT (session) DO UPDATE SET began = attempt_began WHERE attempts.began <= attempt_began;
    IF NOT FOUND THEN
        RAISE 'taken over' USING ERRCODE = 'BG001';
    END IF;
    -- The session's lock goes first, so that no lock on a document can be added behind it.
    DELETE FROM locks WHERE session = run AND attempt <= attempt_began AND name LIKE 'session:%';
    DELETE FROM locks WHERE session = run AND attempt <= attempt_began;
END $$;

CREATE OR REPLACE FUNCTION delete_run(run text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    threads text[] := ARRAY(SELECT substr(name, 9) FROM parts WHERE session = run AND name LIKE 'threads/%');
BEGIN
    IF threads <> '{}' THEN
        DELETE FROM checkpoints WHERE thread_id = ANY (threads);
        DELETE FROM checkpoint_blobs WHERE thread_id = ANY (threads);
        DELETE FROM checkpoint_writes WHERE thread_id = ANY (threads);
    END IF;
    DELETE FROM parts WHERE session = run;
    DELETE FROM events WHERE session = run;
    DELETE FROM attempts WHERE session = run;
    DELETE FROM runs WHERE session = run;
END $$;
