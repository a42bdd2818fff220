-- Format 4: where a time goes. The view's new columns come last, as ever.

ALTER TABLE run ADD COLUMN bf16_gflops REAL;
ALTER TABLE run ADD COLUMN fp16_gflops REAL;
ALTER TABLE run ADD COLUMN fp8_gflops REAL;
ALTER TABLE run ADD COLUMN idle_power_w REAL;

ALTER TABLE result ADD COLUMN arithmetic TEXT; -- fp32, tf32, bf16, fp16 or fp8
ALTER TABLE result ADD COLUMN arithmetic_us REAL;
ALTER TABLE result ADD COLUMN kernel_us REAL;
ALTER TABLE result ADD COLUMN kernels TEXT; -- {"name": {"position": 0, "time_us": 1.7, ...}}
ALTER TABLE result ADD COLUMN energy_j REAL;
ALTER TABLE result ADD COLUMN loop_power_w REAL;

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
       repository, committed_at, commit_subject, commit_depth, kzoo_commit_id,
       bf16_gflops, fp16_gflops, fp8_gflops, arithmetic, arithmetic_us, kernel_us, kernels,
       energy_j, loop_power_w, idle_power_w
FROM result JOIN run ON run.id = result.run JOIN point ON point.id = result.point
     LEFT JOIN revision ON revision.id = result.revision;

-- An imported result's `kernels` can hold anything.
CREATE VIEW result_kernels AS
SELECT result.id AS result_id, kernel.key AS name,
       json_extract(kernel.value, '$.position') AS position,
       json_extract(kernel.value, '$.launches') AS launches,
       json_extract(kernel.value, '$.time_us') AS time_us,
       json_extract(kernel.value, '$.registers') AS registers,
       json_extract(kernel.value, '$.shared_bytes') AS shared_bytes,
       json_extract(kernel.value, '$.threads') AS threads,
       json_extract(kernel.value, '$.blocks') AS blocks,
       json_extract(kernel.value, '$.occupancy') AS occupancy
FROM result, json_each(CASE WHEN json_valid(kernels) THEN kernels END) AS kernel
WHERE kernel.type = 'object';
