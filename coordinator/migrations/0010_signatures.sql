-- The first run in which a failure had each signature, by a digest of that. It outlives the run.
CREATE TABLE signatures (
    digest BIGINT NOT NULL PRIMARY KEY,
    run BIGINT NOT NULL
);

-- A large run's few failures are found without reading its passes.
CREATE INDEX failures ON results (run, column_number, test)
    WHERE verdict NOT IN ('pass', 'warn', 'skip', 'not_run');
