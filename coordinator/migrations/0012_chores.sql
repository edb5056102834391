-- Each try at bringing a silent agent's machine back. A row is stored before its command runs.
CREATE TABLE power_cycles (
    agent TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (agent, started_at)
);

-- For how long a device ran at least one test, in an hour that is counted from 1970.
CREATE TABLE busy_times (
    hour BIGINT NOT NULL,
    device TEXT NOT NULL,
    busy BIGINT NOT NULL,
    PRIMARY KEY (hour, device)
) /*sqlite WITHOUT ROWID*/;

-- From a run's submission until a column's first test began, or until it was given up.
CREATE TABLE waits (
    run BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    column_number BIGINT NOT NULL,
    target TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    ended_at BIGINT,
    PRIMARY KEY (run, column_number)
);
CREATE INDEX waits_by_beginning ON waits (began_at);
