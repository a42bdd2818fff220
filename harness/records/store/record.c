#include "store/record.h"

#include "devices/nvml.h"
#include "measure/disturbance.h"
#include "store/revisions.h"
#include "support/built.h"
#include "support/host.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* A random UUID, of version 4. */
static kz_word new_run_id(void) {
    unsigned char bytes[16];
    sqlite3_randomness(sizeof bytes, bytes);
    bytes[6] = 0x40 | (bytes[6] & 0x0F);
    bytes[8] = 0x80 | (bytes[8] & 0x3F);
    return kz_uuid_text(bytes);
}

/* With milliseconds, so that runs in a row sort in their order. */
static kz_word now_in_utc(void) {
    struct timespec now;
    struct tm parts;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    return kz_format("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static kz_field positive(const char *name, double value) {
    return kz_real_field(name, value > 0, value);
}

/* To the nanosecond, which is finer than any timer here. */
static kz_field time_field(const char *name, bool present, double microseconds) {
    return kz_real_field(name, present, round(microseconds * 1000) / 1000);
}

kz_status kz_begin_run(const kz_database *db, const kz_stored_run *run, int64_t *id) {
    const kz_device_info *device = run->device;
    kz_word uuid = new_run_id(), started = now_in_utc(), host = kz_host_name();
    char libraries[512] = "";
    kz_append(libraries, sizeof libraries, "{\"cc\":\"%s\"%s,\"sqlite\":\"%s\"}", __VERSION__,
              run->versions, sqlite3_libversion());
    const kz_field fields[] = {
        kz_text_field("uuid", uuid.text),
        kz_text_field("started_at", started.text),
        kz_text_field("command", run->command),
        kz_integer_field("sweep_seed", run->sweep_seed,
                         run->sweep_seed ? (int64_t)*run->sweep_seed : 0),
        kz_text_field("shard", run->shard),
        kz_text_field("sanitizer", run->sanitizer),
        kz_text_field("commit_id", run->commit_id),
        kz_text_field("kzoo_commit_id", kz_commit),
        kz_text_field("host", host.text),
        kz_text_field("label", run->label),
        kz_text_field("device", device->name.text),
        kz_text_field("device_uuid", device->uuid.text),
        kz_integer_field("capability", device->capability > 0, device->capability),
        kz_text_field("driver", device->driver.text),
        kz_text_field("toolkit", device->toolkit.text),
        kz_text_field("libraries", libraries),
        positive("power_limit_w", device->power_limit_w),
        kz_text_field("ecc", device->ecc.text),
        kz_integer_field("timer_version", true, KZ_TIMER_VERSION),
        kz_integer_field("generator_version", true, KZ_GENERATOR_VERSION),
        time_field("launch_us", run->ceilings.launch_us > 0, run->ceilings.launch_us),
        positive("fp32_gflops", run->ceilings.fp32_gflops),
        positive("tf32_gflops", run->ceilings.tf32_gflops),
        positive("copy_gbps", run->ceilings.copy_gbps),
        positive("platform_copy_gbps", run->ceilings.platform_copy_gbps)};
    return kz_insert(db, "run", fields, KZ_COUNT(fields), id);
}

kz_status kz_finish_run(const kz_database *db, int64_t id) {
    kz_word finished = now_in_utc();
    const kz_field fields[] = {kz_text_field("", finished.text), kz_integer_field("", true, id)};
    return kz_query_rows(db, "UPDATE run SET finished_at = ?1 WHERE id = ?2", fields, 2, NULL,
                         NULL);
}

kz_status kz_store_tally(const kz_database *db, int64_t run, const char *op,
                         const int64_t counts[KZ_VERDICTS]) {
    kz_member members[KZ_VERDICTS];
    int count = 0;
    for (kz_verdict verdict = KZ_PASS; verdict < KZ_VERDICTS; verdict++)
        if (counts[verdict] > 0)
            members[count++] = (kz_member){kz_format("%s", kz_verdict_name(verdict)),
                                           kz_format("%" PRId64, counts[verdict])};
    if (count == 0)
        return KZ_OK;
    char json[KZ_CASE_TEXT_SIZE];
    kz_object_json(members, count, json, sizeof json);
    const kz_field fields[] = {kz_integer_field("", true, run), kz_text_field("", op),
                               kz_text_field("", json)};
    return kz_query_rows(db,
                         "UPDATE run SET unstored = json_patch(coalesce(unstored, '{}'), "
                         "json_object(?2, json(?3))) WHERE id = ?1",
                         fields, KZ_COUNT(fields), NULL, NULL);
}

static kz_status find_point(const kz_database *db, const kz_case *c, int64_t *id) {
    char params[2 * KZ_CASE_TEXT_SIZE];
    kz_case_json(c, params, sizeof params);
    const kz_field fields[] = {kz_text_field("op", c->op->name), kz_text_field("params", params)};
    *id = 0;
    KZ_TRY(kz_query_integer(db, "SELECT id FROM point WHERE op = ?1 AND params = ?2 LIMIT 1",
                            fields, 2, id));
    return *id ? KZ_OK : kz_insert(db, "point", fields, 2, id);
}

static void metrics_json(const kz_findings *findings, char *json, size_t size) {
    kz_member members[KZ_MAX_METRICS];
    for (int i = 0; i < findings->metric_count; i++) {
        const kz_metric *metric = &findings->metrics[i];
        members[i] = (kz_member){kz_format("%s", metric->name),
                                 isfinite(metric->value) ? kz_format("%.9g", metric->value)
                                                         : kz_format("null")};
    }
    kz_object_json(members, findings->metric_count, json, size);
}

static kz_status insert_samples(const kz_database *db, int64_t result, const kz_timing *timing) {
    char json[KZ_MAX_SAMPLES * 20] = "";
    for (int i = 0; i < timing->count; i++)
        kz_append(json, sizeof json, "%c%.3f", i ? ',' : '[', timing->samples[i]);
    kz_append(json, sizeof json, "]");
    const kz_field fields[] = {kz_integer_field("result", true, result),
                               kz_text_field("times_us", json)};
    return kz_insert(db, "series", fields, 2, NULL);
}

static kz_field known_count(const char *name, int64_t value) {
    return kz_integer_field(name, value >= 0, value);
}

static kz_status find_revision(const kz_database *db, const kz_revision *r, kz_field *reference) {
    const kz_field fields[] = {kz_text_field("", r->commit_id), kz_text_field("", r->repository),
                               kz_text_field("", r->committed_at.text),
                               kz_text_field("", r->subject), known_count("", r->depth)};
    return kz_store_revision(db, fields, reference);
}

static kz_status insert_result(const kz_database *db, void *closure) {
    kz_stored_result *stored = closure;
    const kz_trial_result *result = stored->result;
    const kz_planned_trial *trial = &stored->job->trials.items[result->trial];
    const kz_registered *registered = &stored->registry->variants[trial->variant];
    const kz_timing *timing = &result->timing;
    const kz_readings *readings = &result->readings;
    kz_case c = kz_job_case(stored->registry, stored->job);
    kz_cost cost = c.op->cost(&c);
    kz_word throttle = kz_throttle_text(readings->throttle);
    bool timed = timing->count > 0;
    kz_disturbance disturbance =
        kz_disturbance_of(*readings, result->copy_us, timing->summary.median);
    char knobs[KZ_CASE_TEXT_SIZE], metrics[KZ_CASE_TEXT_SIZE];
    kz_knobs_json(registered->variant, trial, knobs, sizeof knobs);
    metrics_json(&result->findings, metrics, sizeof metrics);
    int64_t point;
    KZ_TRY(find_point(db, &c, &point));
    kz_field revision;
    KZ_TRY(find_revision(db, stored->revision, &revision));

    const kz_field fields[] = {
        kz_integer_field("run", true, stored->run),
        kz_integer_field("point", true, point),
        revision,
        kz_text_field("variant", registered->variant->name),
        kz_text_field("role", kz_role_name(registered->variant->role)),
        kz_text_field("knobs", knobs),
        kz_integer_field("seed", true, (int64_t)c.seed),
        kz_text_field("status", kz_verdict_name(result->verdict)),
        kz_text_field("detail", stored->detail),
        kz_real_field("error_ratio", result->judged, result->findings.error_ratio),
        kz_text_field("metrics", metrics),
        kz_text_field("mode", timed ? kz_mode_names[stored->job->mode] : NULL),
        time_field("median_us", timed, timing->summary.median),
        time_field("ci_low_us", timed, timing->summary.low),
        time_field("ci_high_us", timed, timing->summary.high),
        kz_integer_field("samples", timed, timing->count),
        kz_integer_field("gated", timed, timing->gated),
        time_field("enqueue_us", timed, timing->enqueue_us),
        kz_integer_field("bytes", true, cost.bytes),
        kz_integer_field("flops", true, cost.flops),
        time_field("copy_us", timed, result->copy_us),
        known_count("workspace_bytes", result->workspace_bytes),
        kz_text_field("source_hash", registered->source_hash),
        known_count("registers", result->resources.registers),
        known_count("spill_bytes", result->resources.spill_bytes),
        known_count("shared_bytes", result->resources.shared_bytes),
        kz_integer_field("sm_clock_mhz", readings->sm_mhz > 0, readings->sm_mhz),
        kz_integer_field("memory_clock_mhz", readings->memory_mhz > 0, readings->memory_mhz),
        kz_integer_field("temperature_c", readings->temperature_c > 0, readings->temperature_c),
        kz_text_field("throttle", throttle.text),
        known_count("other_processes", readings->known ? readings->other_processes : -1),
        kz_integer_field("disturbed", timed && disturbance != KZ_NO_EVIDENCE,
                         disturbance == KZ_DISTURBED),
        kz_text_field("precision", kz_precision_name(kz_job_precision(stored->registry, stored->job,
                                                                      result->trial))),
        kz_integer_field("entropy", result->entropy != 0, (int64_t)result->entropy)};
    KZ_TRY(kz_insert(db, "result", fields, KZ_COUNT(fields), &stored->id));
    return timed ? insert_samples(db, stored->id, timing) : KZ_OK;
}

kz_status kz_store_result(const kz_database *db, kz_stored_result *stored) {
    return kz_transact(db, insert_result, stored);
}

static bool holds_json(const char *column) {
    static const char *const columns[] = {"params", "knobs", "metrics", "libraries"};
    for (int i = 0; i < KZ_COUNT(columns); i++)
        if (strcmp(column, columns[i]) == 0)
            return true;
    return false;
}

static kz_status add_column(void *sql, sqlite3_stmt *row) {
    const char *name = kz_column_text(row, 1);
    sqlite3_str_appendf(sql, "%sjson_object(%Q, %s(\"%w\"))",
                        sqlite3_column_int(row, 0) ? ", " : "", name,
                        holds_json(name) ? "json" : "", name);
    return KZ_OK;
}

/* Each column is an object of one member, since one json_object takes at most 63. */
static kz_status print_line(void *out, sqlite3_stmt *row) {
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const char *object = kz_column_text(row, i);
        if (!*object)
            return kz_out_of_memory();
        fprintf(out, "%c%.*s", i ? ',' : '{', (int)strlen(object) - 2, object + 1);
    }
    fputs("}\n", out);
    return KZ_OK;
}

/* The columns come from the view itself, so the two cannot drift apart. */
kz_status kz_print_result(const kz_database *db, int64_t id, FILE *out) {
    sqlite3_str *text = sqlite3_str_new(db->sql);
    sqlite3_str_appendall(text, "SELECT ");
    kz_status status = kz_query_rows(db, "PRAGMA table_info(results)", NULL, 0, add_column, text);
    sqlite3_str_appendall(text, " FROM results WHERE result_id = ?1");
    char *sql = sqlite3_str_finish(text);
    kz_field field = kz_integer_field("", true, id);
    if (status == KZ_OK)
        status = kz_query_rows(db, sql, &field, 1, print_line, out);
    sqlite3_free(sql);
    return status;
}
