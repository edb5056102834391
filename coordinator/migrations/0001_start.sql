-- For SQLite and PostgreSQL alike. Times and durations are microseconds. `detail` columns
-- hold JSON that is read whole and never searched. Keys ascend, so inserts stay at the end.
-- A comment that opens with the name of a database is SQL for that one alone.

-- One row. A coordinator raises the epoch when it starts, and writes only while it is still its own.
CREATE TABLE lab (
    id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    last_lease BIGINT NOT NULL,
    -- With PostgreSQL: names the folder of logs and uploads, which every coordinator must have.
    files_id TEXT
);

-- Those that share this database, as agents and clients reach them.
CREATE TABLE coordinators (
    address TEXT NOT NULL PRIMARY KEY,
    seen_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    name TEXT NOT NULL PRIMARY KEY,
    role TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL
);

CREATE TABLE agents (
    name TEXT NOT NULL PRIMARY KEY,
    last_seen_at BIGINT NOT NULL,
    detail TEXT NOT NULL
);

-- How far each agent's spool is committed.
CREATE TABLE spools (
    agent TEXT NOT NULL PRIMARY KEY,
    id_hash TEXT NOT NULL,
    acknowledged BIGINT NOT NULL
);

-- Agents' names and devices' ids.
CREATE TABLE drained (name TEXT NOT NULL PRIMARY KEY);

-- The catalogue. A row never changes: a test that is listed otherwise is a new row. `execution` is
-- the first row with the same suite, command and case, and history goes by it. The keys are digests
-- of those three, and of the whole row.
CREATE TABLE tests (
    id BIGINT NOT NULL PRIMARY KEY,
    execution BIGINT NOT NULL,
    suite TEXT NOT NULL,
    name TEXT NOT NULL,
    group_name TEXT NOT NULL,
    command TEXT NOT NULL,
    case_name TEXT NOT NULL,
    weakened BIGINT NOT NULL,
    claims TEXT NOT NULL,
    execution_key BIGINT NOT NULL,
    listing_key BIGINT NOT NULL
);
-- A name can be too long for PostgreSQL's trees.
CREATE INDEX tests_by_name ON tests /*postgres USING HASH*/ (name);
CREATE INDEX tests_by_key ON tests (execution_key);
CREATE INDEX tests_by_execution ON tests (execution);

CREATE TABLE timings (
    target TEXT NOT NULL,
    execution BIGINT NOT NULL,
    typical BIGINT NOT NULL,
    longest_pass BIGINT NOT NULL,
    track_record TEXT NOT NULL,
    PRIMARY KEY (target, execution)
) /*sqlite WITHOUT ROWID*/;

CREATE TABLE runs (
    id BIGINT NOT NULL PRIMARY KEY,
    state TEXT NOT NULL,
    submitted_at BIGINT NOT NULL,
    finished_at BIGINT,
    detail TEXT NOT NULL
);
CREATE INDEX runs_by_state ON runs (state);

-- Specifications and plans are JSON compressed with zstd.
CREATE TABLE specs (
    run BIGINT NOT NULL PRIMARY KEY,
    spec BYTEA NOT NULL
);

CREATE TABLE run_columns (
    run BIGINT NOT NULL,
    number BIGINT NOT NULL,
    target TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE INDEX run_columns_by_target ON run_columns (target, run);

-- Plans and leases are kept only while their run is open.
CREATE TABLE plans (
    run BIGINT NOT NULL,
    column_number BIGINT NOT NULL,
    plan BYTEA NOT NULL,
    PRIMARY KEY (run, column_number)
);

CREATE TABLE leases (
    run BIGINT NOT NULL,
    id BIGINT NOT NULL,
    column_number BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, id)
);

-- Only ever added; of a stored attempt only the standing can change.
CREATE TABLE attempts (
    run BIGINT NOT NULL,
    column_number BIGINT NOT NULL,
    lease BIGINT NOT NULL,
    position BIGINT NOT NULL,
    test BIGINT NOT NULL,
    device TEXT NOT NULL,
    process BIGINT NOT NULL,
    purpose TEXT NOT NULL,
    standing TEXT NOT NULL,
    outcome TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    duration BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, column_number, test, lease, position)
);

-- Small logs, compressed with zstd. Larger ones are files: logs/RUN/LEASE.POSITION.zst.
CREATE TABLE logs (
    run BIGINT NOT NULL,
    lease BIGINT NOT NULL,
    position BIGINT NOT NULL,
    log BYTEA NOT NULL,
    PRIMARY KEY (run, lease, position)
);

CREATE TABLE processes (
    run BIGINT NOT NULL,
    lease BIGINT NOT NULL,
    number BIGINT NOT NULL,
    wall_time BIGINT NOT NULL,
    cpu_time BIGINT NOT NULL,
    peak_memory BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, lease, number)
);

-- `part` is empty for the test itself, '@name' for a subtest, and '!' for its group's crash at exit.
CREATE TABLE results (
    run BIGINT NOT NULL,
    column_number BIGINT NOT NULL,
    test BIGINT NOT NULL,
    part TEXT NOT NULL,
    outcome TEXT NOT NULL,
    verdict TEXT NOT NULL,
    duration BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, column_number, test, part)
) /*sqlite WITHOUT ROWID*/;
CREATE INDEX faults_at_exit ON results (run, column_number, test) WHERE part = '!';
