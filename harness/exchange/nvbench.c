/* nvbench's JSON, version 1: benchmarks hold states, and states hold summaries, each with a tag.
 * Values are strings with their type beside them, and times are in seconds. There is no date. */
#include "exchange/numbers.h"
#include "exchange/readers.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 256 };

/* The tags of a measurement start alike. A batch runs back to back, with the cache warm. */
static const struct {
    const char *mode, *time, *samples;
} measurements[] = {{"cold", "nv/cold/time/gpu", "nv/cold/sample_size"},
                    {"hot", "nv/batch/time/gpu", "nv/batch/sample_size"},
                    {"hot", "nv/cpu_only/time/cpu", "nv/cpu_only/sample_size"}};

typedef struct {
    kz_importer *importer;
    kz_members devices[MAX_DEVICES];
    int device_count;
    const char *op, *tag;
    kz_members axes, summaries; /* of the state; a summary is its tag and its value */
} reader;

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static kz_status keep_device(void *closure, const kz_members *device) {
    static const char *const kept[] = {"id", "name", "sm_version", "ecc_state"};
    reader *r = closure;
    if (r->device_count == MAX_DEVICES)
        return kz_fail(KZ_BAD_INPUT, "too many devices: the limit is %d", MAX_DEVICES);
    kz_members *copy = &r->devices[r->device_count++];
    for (int i = 0; i < KZ_COUNT(kept); i++)
        KZ_TRY(
            kz_add_member(copy, KZ_JSON_TEXT, kept[i], or_empty(kz_member_text(device, kept[i]))));
    return KZ_OK;
}

static kz_status keep_axis(void *closure, const kz_members *axis) {
    reader *r = closure;
    const char *name = kz_member_text(axis, "name"), *value = kz_member_text(axis, "value");
    const char *type = or_empty(kz_member_text(axis, "type"));
    if (!name || !value)
        return kz_fail(KZ_BAD_INPUT, "an axis value lacks its name or its value");
    kz_field number = {.type = strcmp(type, "int64") == 0 ? SQLITE_INTEGER : SQLITE_FLOAT};
    if (strcmp(type, "string") == 0 || kz_parse_decimal(value, KZ_POINT, &number) != KZ_OK)
        return kz_add_member(&r->axes, KZ_JSON_TEXT, name, value);
    kz_word text = number.type == SQLITE_INTEGER ? kz_format("%lld", (long long)number.integer)
                                                 : kz_exact_text(number.real);
    return kz_add_member(&r->axes, KZ_JSON_NUMBER, name, text.text);
}

static kz_status keep_value(void *closure, const kz_members *datum) {
    reader *r = closure;
    if (strcmp(or_empty(kz_member_text(datum, "name")), "value") != 0)
        return KZ_OK;
    return kz_add_member(&r->summaries, KZ_JSON_TEXT, r->tag,
                         or_empty(kz_member_text(datum, "value")));
}

static kz_status keep_summary(void *closure, const kz_members *summary) {
    reader *r = closure;
    r->tag = or_empty(kz_member_text(summary, "tag"));
    if (!strstr(r->tag, "/time/") && !strstr(r->tag, "/sample_size"))
        return KZ_OK;
    return kz_visit_objects(r->importer, kz_find_member(summary, "data"), keep_value, r);
}

typedef struct {
    const char *name, *ecc;
    kz_word card, capability;
} device_columns;

/* nvbench has no UUIDs, so the cards of one model are told apart by their order. */
static kz_status describe_device(const reader *r, const char *id, device_columns *columns) {
    *columns = (device_columns){"CPU"};
    if (!id)
        return KZ_OK;
    int at = 0, card = 1;
    while (at < r->device_count && strcmp(kz_member_text(&r->devices[at], "id"), id) != 0)
        at++;
    if (at == r->device_count)
        return kz_fail(KZ_BAD_INPUT, "device %.20s is not among the file's devices", id);
    const char *ecc = kz_member_text(&r->devices[at], "ecc_state");
    long version = strtol(kz_member_text(&r->devices[at], "sm_version"), NULL, 10);
    columns->name = kz_member_text(&r->devices[at], "name");
    columns->ecc = !*ecc ? NULL : *ecc == '1' ? "on" : "off";
    for (int i = 0; i < at; i++)
        card += r->importer->settings->device ||
                strcmp(kz_member_text(&r->devices[i], "name"), columns->name) == 0;
    if (card > 1)
        columns->card = kz_format("card %d", card);
    if (version > 0)
        columns->capability = kz_format("%ld", version / 10);
    return KZ_OK;
}

typedef struct {
    const char *mode, *samples, *detail;
    kz_word median_us; /* empty for a skip */
} outcome;

static kz_status stage(const reader *r, const device_columns *device, const char *params,
                       const outcome *o) {
    const char *const pairs[][2] = {{"device", device->name},
                                    {"device_uuid", device->card.text},
                                    {"capability", device->capability.text},
                                    {"ecc", device->ecc},
                                    {"op", r->op},
                                    {"variant", "default"},
                                    {"params", params},
                                    {"status", o->median_us.text[0] ? NULL : "skip"},
                                    {"detail", o->detail},
                                    {"mode", o->mode},
                                    {"median_us", o->median_us.text},
                                    {"samples", o->samples}};
    return kz_stage_pairs(r->importer, pairs, KZ_COUNT(pairs), NULL);
}

static kz_status stage_state(const reader *r, const kz_members *state, const char *params) {
    device_columns device;
    KZ_TRY(describe_device(r, kz_member_text(state, "device"), &device));
    bool skipped = strcmp(or_empty(kz_member_text(state, "is_skipped")), "1") == 0, timed = false;
    for (int i = 0; i < KZ_COUNT(measurements) && !skipped; i++) {
        const char *tag = measurements[i].time;
        const char *median = kz_member_text(&r->summaries, kz_format("%s/median", tag).text);
        const char *time =
            median ? median : kz_member_text(&r->summaries, kz_format("%s/mean", tag).text);
        kz_field seconds = {.type = SQLITE_FLOAT};
        if (!time || kz_is_missing(time) || strstr(time, "inf") || strstr(time, "nan"))
            continue;
        if (kz_parse_decimal(time, KZ_POINT, &seconds) != KZ_OK)
            return kz_fail(KZ_BAD_INPUT, "%s: %s", tag, kz_message());
        outcome o = {measurements[i].mode, kz_member_text(&r->summaries, measurements[i].samples),
                     median ? NULL : "the time is a mean", kz_format("%.12g", seconds.real * 1e6)};
        if (seconds.real != 0)
            KZ_TRY(stage(r, &device, params, &o));
        timed |= seconds.real != 0;
    }
    const char *reason = kz_member_text(state, "skip_reason");
    return timed ? KZ_OK
                 : stage(r, &device, params,
                         &(outcome){.detail = reason ? reason : "nvbench gave no time"});
}

static kz_status read_state(void *closure, const kz_members *state) {
    reader *r = closure;
    char *params = NULL;
    kz_free_members(&r->axes);
    kz_free_members(&r->summaries);
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(state, "axis_values"), keep_axis, r));
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(state, "summaries"), keep_summary, r));
    KZ_TRY(kz_sorted_object(&r->axes, &params));
    kz_status status = stage_state(r, state, params);
    sqlite3_free(params);
    return status;
}

static kz_status read_benchmark(void *closure, const kz_members *benchmark) {
    reader *r = closure;
    r->op = kz_member_text(benchmark, "name");
    if (!r->op)
        return kz_fail(KZ_BAD_INPUT, "a benchmark lacks its name");
    return kz_visit_objects(r->importer, kz_find_member(benchmark, "states"), read_state, r);
}

static kz_status check_version(const kz_importer *importer, const kz_members *document) {
    const kz_field meta = kz_text_field("", kz_member_text(document, "meta"));
    int64_t major = 1;
    KZ_TRY(kz_query_integer(importer->db,
                            "SELECT coalesce(json_extract(?1, '$.version.json.major'), 1)"
                            " WHERE json_valid(?1)",
                            &meta, 1, &major));
    if (major != 1)
        return kz_fail(KZ_BAD_INPUT, "this is version %lld of nvbench's JSON, and kzoo reads 1",
                       (long long)major);
    return KZ_OK;
}

kz_status kz_read_nvbench(kz_importer *importer, const kz_members *document) {
    reader r = {importer};
    KZ_TRY(check_version(importer, document));
    importer->is_undated = !importer->settings->started_at;
    kz_status status =
        kz_visit_objects(importer, kz_find_member(document, "devices"), keep_device, &r);
    if (status == KZ_OK)
        status =
            kz_visit_objects(importer, kz_find_member(document, "benchmarks"), read_benchmark, &r);
    if (status == KZ_BAD_INPUT && !kz_find_member(document, "meta"))
        status = kz_fail(status, "%s; nvbench's files from before it had a version are not read",
                         kz_message());
    for (int i = 0; i < r.device_count; i++)
        kz_free_members(&r.devices[i]);
    kz_free_members(&r.axes);
    kz_free_members(&r.summaries);
    return status;
}
