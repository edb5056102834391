-- A column of which every known result has a newer one, in the runs up to `by_run`. The search for
-- references passes over it. Only a shortcut: without a row, the search is longer and finds the same.
-- `scope` says which runs those newer ones are: 'lab' (any), 'sweep' (its own) or 'build' (on the
-- same driver build).
CREATE TABLE superseded (
    run BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    column_number BIGINT NOT NULL,
    scope TEXT NOT NULL,
    by_run BIGINT NOT NULL,
    PRIMARY KEY (run, column_number, scope)
) /*sqlite WITHOUT ROWID*/;

-- As `results`: what an open run's unexpected tests come to while they wait for their retries.
CREATE TABLE unconfirmed (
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

CREATE VIEW results_so_far AS
SELECT run, column_number, test, part, outcome, verdict, duration, detail,
    CAST(0 AS BIGINT) AS unconfirmed FROM results
UNION ALL
SELECT run, column_number, test, part, outcome, verdict, duration, detail,
    CAST(1 AS BIGINT) FROM unconfirmed u
WHERE NOT EXISTS (SELECT 1 FROM results r WHERE r.run = u.run
    AND r.column_number = u.column_number AND r.test = u.test AND r.part = u.part);

-- The cache of large runs' matrices has another form.
DELETE FROM sheets;

-- Runs whose tallies count both a test and its subtests, until a coordinator has counted them again.
CREATE TABLE recounts (run BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE);
INSERT INTO recounts SELECT id FROM runs WHERE state <> 'running';
