-- Format 2. The view's new columns come last, so the others keep their positions.

ALTER TABLE result ADD COLUMN precision TEXT; -- f32, tf32 or storage
ALTER TABLE result ADD COLUMN entropy INTEGER; -- below 2^53, so that JSON's readers keep it whole

DROP VIEW results;
CREATE VIEW results AS
SELECT run.uuid AS run_id, started_at, commit_id, host, label, device, device_uuid, driver,
       op, variant, role, params, knobs, seed, status, detail, error_ratio,
       mode, median_us, ci_low_us, ci_high_us, samples, bytes, flops, copy_us, workspace_bytes,
       metrics, gated, enqueue_us, source_hash, registers, spill_bytes, shared_bytes,
       sm_clock_mhz, memory_clock_mhz, temperature_c, throttle, other_processes, disturbed,
       capability, toolkit, libraries, power_limit_w, ecc, timer_version, generator_version,
       launch_us, fp32_gflops, tf32_gflops, copy_gbps, platform_copy_gbps,
       command, sweep_seed, shard, sanitizer, accepted_at, accepted_because,
       result.id AS result_id,
       precision, entropy
FROM result JOIN run ON run.id = result.run JOIN point ON point.id = result.point;
