-- Format 2. The view's new columns come last, so the others keep their positions.

ALTER TABLE result ADD COLUMN precision TEXT; -- f32, tf32 or storage
ALTER TABLE result ADD COLUMN entropy INTEGER; -- below 2^53, so that JSON's readers keep it whole

-- The commit of the repository that holds a variant's source. One run may have several.
--
-- A result's commit is its revision's. A result that has none, as those of format 1 and of other
-- tools, has its run's commit_id, and nothing more is known of that. To scan many results, read
-- this small table and `run` once, and look up result.revision in memory.
--
-- A commit_id may have several rows: a shallow clone knows no depth, and a fork has another URL.
CREATE TABLE revision (
    id INTEGER PRIMARY KEY,
    commit_id TEXT NOT NULL,
    repository TEXT, -- the remote's URL without credentials, or else the folder's name
    committed_at TEXT, -- such as 2025-01-31T03:00:00.000Z, the form of started_at
    commit_subject TEXT,
    commit_depth INTEGER -- the number of its ancestors, so a descendant's is larger
);
CREATE INDEX revision_by_commit ON revision (commit_id);

ALTER TABLE result ADD COLUMN revision INTEGER REFERENCES revision;
ALTER TABLE run ADD COLUMN kzoo_commit_id TEXT;

DROP VIEW results;
CREATE VIEW results AS
SELECT run.uuid AS run_id, started_at,
       CAST(coalesce(revision.commit_id, run.commit_id) AS TEXT) AS commit_id,
       host, label, device, device_uuid, driver,
       op, variant, role, params, knobs, seed, status, detail, error_ratio,
       mode, median_us, ci_low_us, ci_high_us, samples, bytes, flops, copy_us, workspace_bytes,
       metrics, gated, enqueue_us, source_hash, registers, spill_bytes, shared_bytes,
       sm_clock_mhz, memory_clock_mhz, temperature_c, throttle, other_processes, disturbed,
       capability, toolkit, libraries, power_limit_w, ecc, timer_version, generator_version,
       launch_us, fp32_gflops, tf32_gflops, copy_gbps, platform_copy_gbps,
       command, sweep_seed, shard, sanitizer, accepted_at, accepted_because,
       result.id AS result_id,
       precision, entropy,
       repository, committed_at, commit_subject, commit_depth, kzoo_commit_id
FROM result JOIN run ON run.id = result.run JOIN point ON point.id = result.point
     LEFT JOIN revision ON revision.id = result.revision;

DROP VIEW runs;
CREATE VIEW runs AS
SELECT uuid AS run_id, started_at, finished_at, command, commit_id, host, label, device, device_uuid,
       sweep_seed, shard, sanitizer, unstored,
       kzoo_commit_id
FROM run;
