-- Attempts that began and gave no result. Only a timeline reads them.
CREATE TABLE lost_attempts (
    run BIGINT NOT NULL,
    column_number BIGINT NOT NULL,
    lease BIGINT NOT NULL,
    position BIGINT NOT NULL,
    test BIGINT NOT NULL,
    device TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    duration BIGINT NOT NULL,
    PRIMARY KEY (run, lease, position)
);
