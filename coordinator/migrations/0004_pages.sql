-- The verdicts of a large run that has ended, packed so that a page need not read millions of rows.
-- Only a cache: a sheet that is missing is made again from `results`.
CREATE TABLE sheets (
    run BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    -- Both are compressed with zstd: JSON, and a byte for each test in each column.
    legend BYTEA NOT NULL,
    cells BYTEA NOT NULL
);
