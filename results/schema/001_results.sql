-- Format 1. A released file here never changes: a new format is the next file, which migrates.
-- The tables are private. The views are the public face, and docs/database.md describes them.

CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL UNIQUE,
    started_at TEXT NOT NULL,
    finished_at TEXT, -- null if the run was cut short
    command TEXT,
    commit_id TEXT,
    host TEXT,
    label TEXT NOT NULL,
    device TEXT NOT NULL,
    device_uuid TEXT,
    capability INTEGER,
    driver TEXT,
    toolkit TEXT,
    libraries TEXT,
    power_limit_w REAL,
    ecc TEXT,
    timer_version INTEGER,
    generator_version INTEGER,
    launch_us REAL,
    fp32_gflops REAL,
    tf32_gflops REAL,
    copy_gbps REAL,
    platform_copy_gbps REAL,
    sweep_seed INTEGER,
    shard TEXT, -- such as 2/8
    sanitizer TEXT,
    unstored TEXT -- {"op": {"pass": 9, "skip": 1}}: results that were counted, but have no row
);
CREATE INDEX run_by_start ON run (started_at);

-- Not unique: when an axis is added, filling in its default can make two points equal.
CREATE TABLE point (
    id INTEGER PRIMARY KEY,
    op TEXT NOT NULL,
    params TEXT NOT NULL
);
CREATE INDEX point_by_params ON point (op, params);

CREATE TABLE result (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES run,
    point INTEGER NOT NULL REFERENCES point,
    variant TEXT NOT NULL,
    role TEXT,
    knobs TEXT NOT NULL,
    seed INTEGER,
    status TEXT NOT NULL
        CHECK (status IN ('pass', 'fail', 'crash', 'timeout', 'skip', 'unverified')),
    detail TEXT,
    error_ratio REAL,
    metrics TEXT,
    mode TEXT,
    median_us REAL CHECK (median_us IS NULL OR status IN ('pass', 'unverified')),
    ci_low_us REAL,
    ci_high_us REAL,
    samples INTEGER,
    gated INTEGER,
    enqueue_us REAL,
    bytes INTEGER,
    flops INTEGER,
    copy_us REAL,
    workspace_bytes INTEGER,
    source_hash TEXT,
    registers INTEGER,
    spill_bytes INTEGER,
    shared_bytes INTEGER,
    sm_clock_mhz INTEGER,
    memory_clock_mhz INTEGER,
    temperature_c INTEGER,
    throttle TEXT,
    other_processes INTEGER,
    disturbed INTEGER,
    accepted_at TEXT, -- set on the first result of a slowdown that is intended
    accepted_because TEXT
);
CREATE INDEX result_by_run ON result (run);
CREATE INDEX result_by_point ON result (point);
CREATE INDEX failure_by_run ON result (run) WHERE status IN ('fail', 'crash', 'timeout');

-- Apart from the results, so that scanning history does not read them.
CREATE TABLE series (
    result INTEGER PRIMARY KEY REFERENCES result,
    times_us TEXT NOT NULL -- a JSON array, in the order taken
);

CREATE VIEW results AS
SELECT run.uuid AS run_id, started_at, commit_id, host, label, device, device_uuid, driver,
       op, variant, role, params, knobs, seed, status, detail, error_ratio,
       mode, median_us, ci_low_us, ci_high_us, samples, bytes, flops, copy_us, workspace_bytes,
       metrics, gated, enqueue_us, source_hash, registers, spill_bytes, shared_bytes,
       sm_clock_mhz, memory_clock_mhz, temperature_c, throttle, other_processes, disturbed,
       capability, toolkit, libraries, power_limit_w, ecc, timer_version, generator_version,
       launch_us, fp32_gflops, tf32_gflops, copy_gbps, platform_copy_gbps,
       command, sweep_seed, shard, sanitizer, accepted_at, accepted_because,
       result.id AS result_id
FROM result JOIN run ON run.id = result.run JOIN point ON point.id = result.point;

CREATE VIEW runs AS
SELECT uuid AS run_id, started_at, finished_at, command, commit_id, host, label, device, device_uuid,
       sweep_seed, shard, sanitizer, unstored
FROM run;

CREATE VIEW result_samples AS
SELECT result AS result_id, sample.key AS position, sample.value AS time_us
FROM series, json_each(times_us) AS sample;
