-- Pushed drivers and suites. Their manifests and files are in the folder `uploads`, by digest.
-- A name has at most one current build for each architecture; the others are those it replaced.
CREATE TABLE builds (
    name TEXT NOT NULL,
    arch TEXT NOT NULL,
    digest TEXT NOT NULL,
    is_current BIGINT NOT NULL,
    role TEXT NOT NULL,
    files BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    pushed_at BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (name, arch, digest)
);
