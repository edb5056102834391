-- `spec` is JSON compressed with zstd. `next_at` is null while the sweep is paused.
CREATE TABLE sweeps (
    name TEXT NOT NULL PRIMARY KEY,
    paused BIGINT NOT NULL,
    next_at BIGINT,
    webhook TEXT,
    spec BYTEA NOT NULL
);

-- `run` is set by the transaction that stores the run, so a firing can never start two.
-- `deliver_at` is when the webhook is next tried.
CREATE TABLE firings (
    id BIGINT NOT NULL PRIMARY KEY,
    sweep TEXT NOT NULL,
    state TEXT NOT NULL,
    run BIGINT,
    fired_at BIGINT NOT NULL,
    deadline_at BIGINT,
    ended_at BIGINT,
    deliver_at BIGINT,
    detail TEXT NOT NULL
);
CREATE INDEX firings_by_sweep ON firings (sweep, id);
CREATE INDEX firings_by_state ON firings (state);
CREATE INDEX firings_by_run ON firings (run);
CREATE INDEX firings_by_delivery ON firings (deliver_at);

-- The runs that hold the last known outcomes of a sweep's tests on a target or device (`place`),
-- which last took part at `seen_at`. Retention spares them.
CREATE TABLE sweep_references (
    sweep TEXT NOT NULL,
    place TEXT NOT NULL,
    run BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (sweep, place, run)
);

CREATE TABLE pins (
    run BIGINT NOT NULL PRIMARY KEY,
    pinned_at BIGINT NOT NULL,
    note TEXT NOT NULL
);

-- How far retention has come with a run. 'thinning' and 'thinned': its passing tests' logs are
-- going or gone. 'hidden': it has left `runs`, and its other rows and its files are to follow.
CREATE TABLE expiries (
    run BIGINT NOT NULL PRIMARY KEY,
    stage TEXT NOT NULL,
    since BIGINT NOT NULL
);
