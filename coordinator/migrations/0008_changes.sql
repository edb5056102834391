-- JSON: the commits that a build was pushed for, and their places in the line of its name.
ALTER TABLE builds ADD COLUMN pushes TEXT NOT NULL DEFAULT '[{"number":0,"commit":null}]';

-- The last run in which the test ran on the target, so that a time budget gives each its turn.
ALTER TABLE timings ADD COLUMN last_run BIGINT NOT NULL DEFAULT 0;

-- For each column of an ended run, the tests that it broke or fixed. Only a shortcut, which is
-- filled in when a time budget first needs it. JSON compressed with zstd.
CREATE TABLE changed_tests (
    run BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    tests BYTEA NOT NULL
);
