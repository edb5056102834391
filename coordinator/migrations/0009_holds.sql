-- Drains and reservations, by an agent's name or a device's id.
CREATE TABLE holds (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);
INSERT INTO holds SELECT 'drain', name, '{}' FROM drained;
DROP TABLE drained;
