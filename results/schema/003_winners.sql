-- What `kzoo tune` finds. It is apart from the results, so that a search leaves history alone.

-- Each setting that a search has tried. The latest row of a setting counts.
CREATE TABLE attempt (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    point INTEGER NOT NULL REFERENCES point,
    variant TEXT NOT NULL,
    source_hash TEXT NOT NULL,
    mode TEXT NOT NULL,
    knobs TEXT NOT NULL,
    status TEXT NOT NULL, -- a result's, or 'dropped'
    detail TEXT,
    quickest_us REAL -- it steers the search, and is no result
);
CREATE INDEX attempt_by_point ON attempt (point, variant);

-- The best setting of a variant on a case. Rows are only added, and the latest counts.
CREATE TABLE winner (
    winner_id TEXT NOT NULL PRIMARY KEY,
    tuned_at TEXT NOT NULL,
    device TEXT NOT NULL,
    point INTEGER NOT NULL REFERENCES point,
    variant TEXT NOT NULL,
    source_hash TEXT NOT NULL,
    mode TEXT NOT NULL,
    knobs TEXT NOT NULL,
    median_us REAL, -- null if no setting passed, which withdraws the winners before it
    untuned_us REAL,
    default_variant TEXT,
    default_hash TEXT,
    default_us REAL,
    beats_default INTEGER,
    tried INTEGER,
    failed INTEGER,
    search TEXT -- a hash of what was searched; null if the budget cut the search short
);

CREATE VIEW attempts AS
SELECT attempt.id AS attempt_id, device, op, params, variant, source_hash, mode, knobs, status,
       detail, quickest_us
FROM attempt JOIN point ON point.id = attempt.point;

CREATE VIEW winners AS
SELECT winner_id, max(tuned_at) AS tuned_at, device, op, params, variant, source_hash, mode, knobs,
       median_us, untuned_us, default_variant, default_hash, default_us, beats_default,
       tried, failed, search
FROM winner JOIN point ON point.id = winner.point
GROUP BY device, op, params, variant, source_hash;
