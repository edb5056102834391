-- What a test's last process on a target has shown that it needs. Quick tests have no row.
CREATE TABLE needs (
    target TEXT NOT NULL,
    execution BIGINT NOT NULL,
    -- The process's CPU time in percent of its wall time.
    cpu_percent BIGINT NOT NULL,
    memory_mib BIGINT NOT NULL,
    -- For how many more runs it gets the hardware to itself, having run short beside others.
    runs_alone BIGINT NOT NULL,
    -- A digest of what the whole test covers, which its pieces are held against. Zero if they
    -- have fallen short. It holds only while the digest of the build and the extensions is the same.
    coverage BIGINT,
    coverage_basis BIGINT,
    PRIMARY KEY (target, execution)
) /*sqlite WITHOUT ROWID*/;
