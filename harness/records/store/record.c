#include "store/record.h"

#include "store/members.h"
#include "store/references.h"
#include "support/built.h"
#include "support/host.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

kz_word kz_new_id(void) {
    unsigned char bytes[16];
    sqlite3_randomness(sizeof bytes, bytes);
    bytes[6] = 0x40 | (bytes[6] & 0x0F);
    bytes[8] = 0x80 | (bytes[8] & 0x3F);
    return kz_uuid_text(bytes);
}

kz_word kz_now_in_utc(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return kz_date_text(now.tv_sec * 1000 + now.tv_nsec / 1000000);
}

static kz_field positive(const char *name, double value) {
    return kz_real_field(name, value > 0, value);
}

/* To the nanosecond, which is finer than any timer here. */
static kz_field time_field(const char *name, bool present, double microseconds) {
    return kz_real_field(name, present, round(microseconds * 1000) / 1000);
}

kz_status kz_store_run(const kz_database *db, const kz_run *run, const kz_run_tags *tags,
                       int64_t *id) {
    const kz_device_info *device = &run->device;
    kz_word uuid = kz_new_id(), started = kz_now_in_utc(), host = kz_host_name();
    char libraries[512] = "";
    kz_append(libraries, sizeof libraries, "{\"cc\":\"%s\"%s,\"sqlite\":\"%s\"}", __VERSION__,
              run->libraries, sqlite3_libversion());
    const kz_field fields[] = {
        kz_text_field("uuid", uuid.text),
        kz_text_field("started_at", started.text),
        kz_text_field("command", tags->command),
        kz_integer_field("sweep_seed", tags->sweep_seed,
                         tags->sweep_seed ? (int64_t)*tags->sweep_seed : 0),
        kz_text_field("shard", tags->shard),
        kz_text_field("sanitizer", run->sanitizer),
        kz_text_field("commit_id", run->revision->commit_id),
        kz_text_field("kzoo_commit_id", kz_commit),
        kz_text_field("host", host.text),
        kz_text_field("label", tags->label),
        kz_text_field("device", device->name.text),
        kz_text_field("device_uuid", device->uuid.text),
        kz_integer_field("capability", device->capability > 0, device->capability),
        kz_text_field("driver", device->driver.text),
        kz_text_field("toolkit", device->toolkit.text),
        kz_text_field("libraries", libraries),
        positive("power_limit_w", device->power_limit_w),
        kz_text_field("ecc", device->ecc.text),
        kz_integer_field("timer_version", true, run->timer_version),
        kz_integer_field("generator_version", true, run->generator_version),
        time_field("launch_us", run->ceilings.launch_us > 0, run->ceilings.launch_us),
        positive("fp32_gflops", run->ceilings.fp32_gflops),
        positive("tf32_gflops", run->ceilings.tf32_gflops),
        positive("bf16_gflops", run->ceilings.bf16_gflops),
        positive("fp16_gflops", run->ceilings.fp16_gflops),
        positive("fp8_gflops", run->ceilings.fp8_gflops),
        positive("idle_power_w", run->idle_power_w),
        positive("copy_gbps", run->ceilings.copy_gbps),
        positive("platform_copy_gbps", run->ceilings.platform_copy_gbps)};
    return kz_insert(db, "run", fields, KZ_COUNT(fields), id);
}

kz_status kz_finish_run(const kz_database *db, int64_t id) {
    kz_word finished = kz_now_in_utc();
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

static void metrics_json(const kz_result *result, char *json, size_t size) {
    kz_member members[KZ_MAX_METRICS];
    for (int i = 0; i < result->metric_count; i++) {
        const kz_metric *metric = &result->metrics[i];
        members[i] = (kz_member){kz_format("%s", metric->name),
                                 isfinite(metric->value) ? kz_format("%.9g", metric->value)
                                                         : kz_format("null")};
    }
    kz_object_json(members, result->metric_count, json, size);
}

/* Release it with sqlite3_free. A memcpy or a memset has only the first three figures. */
static kz_status kernels_json(const kz_result *result, char **text) {
    sqlite3_str *json = sqlite3_str_new(NULL);
    for (int i = 0; i < result->kernel_count; i++) {
        const kz_kernel *k = &result->kernels[i];
        sqlite3_str_appendall(json, i ? "," : "{");
        kz_append_json_text(json, k->name);
        sqlite3_str_appendf(json, ":{\"position\":%d,\"launches\":%d,\"time_us\":%.3f", i,
                            k->launches, k->time_us);
        if (k->threads > 0)
            sqlite3_str_appendf(json,
                                ",\"registers\":%d,\"shared_bytes\":%d,\"threads\":%d"
                                ",\"blocks\":%lld,\"occupancy\":%.4f",
                                k->registers, k->shared_bytes, k->threads, (long long)k->blocks,
                                k->occupancy);
        sqlite3_str_appendall(json, i + 1 < result->kernel_count ? "}" : "}}");
    }
    bool whole = sqlite3_str_errcode(json) == SQLITE_OK;
    *text = sqlite3_str_finish(json);
    return whole ? KZ_OK : kz_out_of_memory();
}

static kz_status insert_samples(const kz_database *db, int64_t id, const kz_result *result) {
    char json[KZ_MAX_SAMPLES * 20] = "";
    for (int i = 0; i < result->samples; i++)
        kz_append(json, sizeof json, "%c%.3f", i ? ',' : '[', result->times_us[i]);
    kz_append(json, sizeof json, "]");
    return kz_store_samples(db, id, json);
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

typedef struct {
    int64_t run;
    const kz_result *result;
    int64_t *id;
    char *kernels;
} insertion;

static kz_status insert_result(const kz_database *db, void *closure) {
    const insertion *added = closure;
    const kz_result *r = added->result;
    bool timed = r->samples > 0;
    char knobs[KZ_CASE_TEXT_SIZE], metrics[KZ_CASE_TEXT_SIZE], detail[KZ_EXPLANATION_SIZE];
    kz_planned_trial trial = kz_trial_of(r);
    kz_knobs_json(r->variant, &trial, knobs, sizeof knobs);
    metrics_json(r, metrics, sizeof metrics);
    kz_explain(r, detail);
    char params[2 * KZ_CASE_TEXT_SIZE];
    kz_case_json(&r->c, params, sizeof params);
    int64_t point;
    KZ_TRY(kz_store_point(db, r->c.op->name, params, &point));
    kz_field revision;
    KZ_TRY(find_revision(db, r->revision, &revision));

    const kz_field fields[] = {
        kz_integer_field("run", true, added->run),
        kz_integer_field("point", true, point),
        revision,
        kz_text_field("variant", r->variant->name),
        kz_text_field("role", kz_role_name(r->variant->role)),
        kz_text_field("knobs", knobs),
        kz_integer_field("seed", true, (int64_t)r->c.seed),
        kz_text_field("status", kz_verdict_name(r->verdict)),
        kz_text_field("detail", detail),
        kz_real_field("error_ratio", !isnan(r->error_ratio), r->error_ratio),
        kz_text_field("metrics", metrics),
        kz_text_field("mode", r->mode),
        time_field("median_us", timed, r->median_us),
        time_field("ci_low_us", timed, r->ci_low_us),
        time_field("ci_high_us", timed, r->ci_high_us),
        kz_integer_field("samples", timed, r->samples),
        kz_integer_field("gated", timed, r->gated),
        time_field("enqueue_us", timed, r->enqueue_us),
        kz_integer_field("bytes", true, r->bytes),
        kz_integer_field("flops", true, r->flops),
        time_field("copy_us", timed, r->copy_us),
        known_count("workspace_bytes", r->workspace_bytes),
        kz_text_field("source_hash", r->source_hash),
        known_count("registers", r->registers),
        known_count("spill_bytes", r->spill_bytes),
        known_count("shared_bytes", r->shared_bytes),
        kz_integer_field("sm_clock_mhz", r->sm_clock_mhz > 0, r->sm_clock_mhz),
        kz_integer_field("memory_clock_mhz", r->memory_clock_mhz > 0, r->memory_clock_mhz),
        kz_integer_field("temperature_c", r->temperature_c > 0, r->temperature_c),
        kz_text_field("throttle", r->throttle.text),
        known_count("other_processes", r->other_processes),
        known_count("disturbed", r->disturbed),
        kz_text_field("precision", kz_precision_name(r->precision)),
        kz_integer_field("entropy", r->entropy != 0, (int64_t)r->entropy),
        kz_text_field("arithmetic", r->arithmetic),
        time_field("arithmetic_us", r->arithmetic, r->arithmetic_us),
        time_field("kernel_us", r->kernel_count > 0, r->kernel_us),
        kz_text_field("kernels", added->kernels),
        positive("energy_j", r->energy_j),
        positive("loop_power_w", r->loop_power_w)};
    KZ_TRY(kz_insert(db, "result", fields, KZ_COUNT(fields), added->id));
    return timed ? insert_samples(db, *added->id, r) : KZ_OK;
}

kz_status kz_store_result(const kz_database *db, int64_t run, const kz_result *result,
                          int64_t *id) {
    insertion added = {run, result, id};
    kz_status status = kernels_json(result, &added.kernels);
    if (status == KZ_OK)
        status = kz_transact(db, insert_result, &added);
    sqlite3_free(added.kernels);
    return status;
}

static kz_status add_column(void *sql, sqlite3_stmt *row) {
    const char *name = kz_column_text(row, 1);
    sqlite3_str_appendf(sql, "%sjson_object(%Q, %s(\"%w\"))",
                        sqlite3_column_int(row, 0) ? ", " : "", name,
                        kz_is_among(name, KZ_OBJECT_COLUMNS) ? "json" : "", name);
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
