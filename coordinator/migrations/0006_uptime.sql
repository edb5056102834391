-- How long coordinators have been active on this database. Ages go by this and not by the time of
-- day, so that a wrong clock makes nothing old.
ALTER TABLE lab ADD COLUMN uptime BIGINT NOT NULL DEFAULT 0;

-- The uptime at `used_at`.
ALTER TABLE builds ADD COLUMN used_uptime BIGINT NOT NULL DEFAULT 0;

-- The uptime at which retention first saw that a 'run', or a 'firing' without one, had ended.
CREATE TABLE endings (
    kind TEXT NOT NULL,
    id BIGINT NOT NULL,
    uptime BIGINT NOT NULL,
    PRIMARY KEY (kind, id)
);

-- This is an uptime too from now on.
UPDATE expiries SET since = 0;
