/* nvbench's JSON, version 1: benchmarks hold states, and states hold summaries, each with a tag.
 * Values are strings with their type beside them, and times are in seconds. There is no date. */
#include "exchange/numbers.h"
#include "exchange/readers.h"

#include <stdlib.h>
#include <string.h>

/* Far beyond any real file. They bound the memory that a wrong one takes. */
enum { MAX_DEVICES = 256, MAX_AXES = 256, MAX_SUMMARIES = 4096, LONGEST_TEXT = 4096 };

/* The tags of a measurement start alike. A batch runs back to back, with the cache warm. */
static const struct {
    const char *mode, *time, *samples;
    bool is_on_cpu;
} measurements[] = {{"cold", "nv/cold/time/gpu", "nv/cold/sample_size"},
                    {"hot", "nv/batch/time/gpu", "nv/batch/sample_size"},
                    {"hot", "nv/cpu_only/time/cpu", "nv/cpu_only/sample_size", true}};

typedef struct {
    kz_importer *importer;
    kz_members devices[MAX_DEVICES];
    int device_count;
    kz_members argv;                 /* of the program, if the file has it */
    const char *name, *op, *variant; /* of the benchmark */
    int64_t number;                  /* of the benchmark, in the file */
    bool lacks_devices;              /* as a CPU-only benchmark does */
    bool uses_gpu;                   /* any benchmark of the file */
    const char *tag;
    int items;                  /* the state's summaries and their values, so far */
    kz_members axes, summaries; /* of the state; a summary is its tag and its value */
} reader;

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static kz_status keep(kz_members *members, kz_json_kind kind, const char *key, const char *text) {
    if (strlen(key) + strlen(text) > LONGEST_TEXT)
        return kz_fail(KZ_BAD_INPUT, "'%.40s' is too long: the limit is %d bytes", key,
                       LONGEST_TEXT);
    return kz_add_member(members, kind, key, text);
}

static kz_status keep_device(void *closure, const kz_members *device) {
    static const char *const kept[] = {"id", "name", "sm_version", "ecc_state"};
    reader *r = closure;
    if (r->device_count == MAX_DEVICES)
        return kz_fail(KZ_BAD_INPUT, "too many devices: the limit is %d", MAX_DEVICES);
    kz_members *copy = &r->devices[r->device_count++];
    for (int i = 0; i < KZ_COUNT(kept); i++)
        KZ_TRY(keep(copy, KZ_JSON_TEXT, kept[i], or_empty(kz_member_text(device, kept[i]))));
    return KZ_OK;
}

static kz_status keep_axis(void *closure, const kz_members *axis) {
    reader *r = closure;
    const char *name = kz_member_text(axis, "name"), *value = kz_member_text(axis, "value");
    const char *type = or_empty(kz_member_text(axis, "type"));
    if (!name || !value)
        return kz_fail(KZ_BAD_INPUT, "an axis value lacks its name or its value");
    if (r->axes.count == MAX_AXES)
        return kz_fail(KZ_BAD_INPUT, "too many axes: the limit is %d", MAX_AXES);
    kz_field number = {.type = strcmp(type, "int64") == 0 ? SQLITE_INTEGER : SQLITE_FLOAT};
    if (strcmp(type, "string") == 0 || kz_parse_decimal(value, KZ_POINT, &number) != KZ_OK)
        return keep(&r->axes, KZ_JSON_TEXT, name, value);
    kz_word text = number.type == SQLITE_INTEGER ? kz_format("%lld", (long long)number.integer)
                                                 : kz_exact_text(number.real);
    return keep(&r->axes, KZ_JSON_NUMBER, name, text.text);
}

static kz_status count_item(reader *r) {
    if (r->items++ == MAX_SUMMARIES)
        return kz_fail(KZ_BAD_INPUT, "too many summaries in a state: the limit is %d",
                       MAX_SUMMARIES);
    return KZ_OK;
}

static kz_status keep_value(void *closure, const kz_members *datum) {
    reader *r = closure;
    KZ_TRY(count_item(r));
    const char *name = kz_member_text(datum, "name");
    if (!name)
        return kz_fail(KZ_BAD_INPUT, "a summary's value lacks its name");
    if (strcmp(name, "value") != 0)
        return KZ_OK;
    return keep(&r->summaries, KZ_JSON_TEXT, r->tag, or_empty(kz_member_text(datum, "value")));
}

static kz_status keep_summary(void *closure, const kz_members *summary) {
    reader *r = closure;
    KZ_TRY(count_item(r));
    r->tag = kz_member_text(summary, "tag");
    if (!r->tag)
        return kz_fail(KZ_BAD_INPUT, "a summary lacks its tag");
    if (!strstr(r->tag, "/time/") && !strstr(r->tag, "/sample_size"))
        return KZ_OK;
    return kz_visit_objects(r->importer, kz_find_member(summary, "data"), keep_value, r);
}

typedef struct {
    const char *name, *ecc;
    kz_word card, capability;
} device_columns;

/* nvbench has no UUIDs, so the cards of one model are told apart by their order. False if the file
 * lists no such device. */
static bool describe_device(const reader *r, const char *id, device_columns *columns) {
    const char *setting = r->importer->settings->device;
    *columns = (device_columns){setting ? setting : "CPU"};
    int at = 0, card = 1;
    while (id && at < r->device_count && strcmp(kz_member_text(&r->devices[at], "id"), id) != 0)
        at++;
    if (!id || at == r->device_count)
        return false;
    const char *ecc = kz_member_text(&r->devices[at], "ecc_state");
    long version = strtol(kz_member_text(&r->devices[at], "sm_version"), NULL, 10);
    columns->name = kz_member_text(&r->devices[at], "name");
    columns->ecc = !*ecc ? NULL : *ecc == '1' ? "on" : "off";
    for (int i = 0; i < at; i++)
        card += setting || strcmp(kz_member_text(&r->devices[i], "name"), columns->name) == 0;
    if (card > 1)
        columns->card = kz_format("card %d", card);
    if (version > 0)
        columns->capability = kz_format("%ld", version / 10);
    columns->name = setting ? setting : columns->name;
    return true;
}

typedef struct {
    const char *mode, *samples, *detail;
    kz_word median_us; /* empty for a skip */
    bool is_on_cpu;
} outcome;

/* Two benchmarks of a program may share their name and a case. The later one gets a knob. */
static kz_status find_knobs(const reader *r, const device_columns *device, const char *params,
                            kz_word *knobs) {
    kz_digest digest = kz_digest_text(kz_digest_text(0, r->op), r->variant);
    digest = kz_digest_text(kz_digest_text(digest, device->name), device->card.text);
    kz_word series = kz_digest_uuid(kz_digest_text(digest, params));
    const kz_field claim[] = {kz_text_field("", series.text),
                              kz_integer_field("", true, r->number)};
    int64_t occurrence = 1;
    KZ_TRY(kz_query_rows(r->importer->db, "INSERT OR IGNORE INTO nvbench_claim VALUES (?1, ?2)",
                         claim, 2, NULL, NULL));
    KZ_TRY(kz_query_integer(r->importer->db, "SELECT count(*) FROM nvbench_claim WHERE series = ?1",
                            claim, 1, &occurrence));
    *knobs = occurrence > 1 ? kz_format("{\"occurrence\":%lld}", (long long)occurrence)
                            : kz_format("{}");
    return KZ_OK;
}

/* nvbench writes a `device` for a CPU-only state too, and its value means nothing. */
static kz_status import_result(const reader *r, const char *id, const char *params,
                               const outcome *o) {
    const char *setting = r->importer->settings->device;
    device_columns listed, cpu = {setting && !r->uses_gpu ? setting : "CPU"};
    if (!describe_device(r, id, &listed) && id && !o->is_on_cpu)
        return kz_fail(KZ_BAD_INPUT, "device %.20s is not among the file's devices", id);
    const device_columns *device = o->is_on_cpu ? &cpu : &listed;
    kz_word knobs;
    KZ_TRY(find_knobs(r, device, params, &knobs));
    const char *const pairs[][2] = {{"command", "import nvbench"},
                                    {"device", device->name},
                                    {"device_uuid", device->card.text},
                                    {"capability", device->capability.text},
                                    {"ecc", device->ecc},
                                    {"op", r->op},
                                    {"variant", r->variant},
                                    {"params", params},
                                    {"knobs", knobs.text},
                                    {"status", o->median_us.text[0] ? NULL : "skip"},
                                    {"detail", o->detail},
                                    {"mode", o->mode},
                                    {"median_us", o->median_us.text},
                                    {"samples", o->samples}};
    return kz_import_pairs(
        r->importer, pairs, KZ_COUNT(pairs), NULL,
        &(kz_former_name){r->name, "default", params, listed.name, listed.card.text});
}

static kz_status import_state(const reader *r, const kz_members *state, const char *params) {
    const char *id = kz_member_text(state, "device");
    bool skipped = strcmp(or_empty(kz_member_text(state, "is_skipped")), "1") == 0, timed = false;
    bool is_on_cpu = r->lacks_devices;
    for (int i = 0; i < KZ_COUNT(measurements) && !skipped; i++) {
        const char *tag = measurements[i].time;
        const char *median = kz_member_text(&r->summaries, kz_format("%s/median", tag).text);
        const char *time =
            median ? median : kz_member_text(&r->summaries, kz_format("%s/mean", tag).text);
        kz_field seconds = {.type = SQLITE_FLOAT};
        is_on_cpu = time ? measurements[i].is_on_cpu : is_on_cpu;
        if (!time || kz_is_missing(time) || strstr(time, "inf") || strstr(time, "nan"))
            continue;
        if (kz_parse_decimal(time, KZ_POINT, &seconds) != KZ_OK)
            return kz_fail(KZ_BAD_INPUT, "%s: %s", tag, kz_message());
        outcome o = {measurements[i].mode, kz_member_text(&r->summaries, measurements[i].samples),
                     median ? NULL : "the time is a mean", kz_format("%.12g", seconds.real * 1e6),
                     is_on_cpu};
        if (seconds.real != 0)
            KZ_TRY(import_result(r, id, params, &o));
        timed |= seconds.real != 0;
    }
    const char *reason = kz_member_text(state, "skip_reason");
    return timed ? KZ_OK
                 : import_result(r, id, params,
                                 &(outcome){.detail = reason ? reason : "nvbench gave no time",
                                            .is_on_cpu = is_on_cpu});
}

static kz_status read_state(void *closure, const kz_members *state) {
    reader *r = closure;
    char *params = NULL;
    if (!kz_find_member(state, "summaries") && !kz_find_member(state, "is_skipped"))
        return kz_fail(KZ_BAD_INPUT, "a state lacks its summaries");
    r->items = 0;
    kz_free_members(&r->axes);
    kz_free_members(&r->summaries);
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(state, "axis_values"), keep_axis, r));
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(state, "summaries"), keep_summary, r));
    KZ_TRY(kz_sorted_object(&r->axes, &params));
    kz_status status = import_state(r, state, params);
    sqlite3_free(params);
    return status;
}

/* CUB and Thrust have a program for each algorithm, such as cub.bench.reduce.sum.base, and use the
 * same few names in all of them. */
static void name_benchmark(reader *r) {
    const char *program = r->argv.count && r->argv.at->kind == KZ_JSON_TEXT ? r->argv.at->text : "";
    for (const char *at = program; *at; at++)
        program = *at == '/' || *at == '\\' ? at + 1 : program;
    bool is_base = strcmp(r->name, "base") == 0;
    r->op = r->importer->settings->op;
    if (!r->op)
        r->op = *program && (is_base || strstr(program, ".bench.")) ? program : r->name;
    r->variant = is_base || strcmp(r->op, r->name) == 0 ? "default" : r->name;
}

static kz_status read_benchmark(void *closure, const kz_members *benchmark) {
    reader *r = closure;
    const kz_json_member *states = kz_find_member(benchmark, "states");
    const kz_json_member *devices = kz_find_member(benchmark, "devices");
    r->name = kz_member_text(benchmark, "name");
    if (!r->name || !states)
        return kz_fail(KZ_BAD_INPUT, "a benchmark lacks its %s", r->name ? "states" : "name");
    if (kz_is_empty_array(states))
        return KZ_OK;
    name_benchmark(r);
    r->number++;
    r->lacks_devices = devices && kz_is_empty_array(devices);
    return kz_visit_objects(r->importer, states, read_state, r);
}

static kz_status read_meta(reader *r, const kz_members *document) {
    static const char *const path[] = {"meta", "version", "json"};
    kz_members levels[KZ_COUNT(path)] = {{0}};
    const char *place = r->importer->place;
    kz_status status = KZ_OK;
    for (int i = 0; i < KZ_COUNT(path) && status == KZ_OK; i++)
        status = kz_descend(r->importer, kz_find_member(i ? &levels[i - 1] : document, path[i]),
                            &levels[i]);
    const char *major = kz_member_text(&levels[KZ_COUNT(path) - 1], "major");
    if (status == KZ_OK && major && strcmp(major, "1") != 0)
        status = kz_fail(KZ_BAD_INPUT, "this is version %.20s of nvbench's JSON, and kzoo reads 1",
                         major);
    const kz_json_member *argv = kz_find_member(&levels[0], "argv");
    if (status == KZ_OK && argv && argv->kind == KZ_JSON_ARRAY)
        status = kz_read_object(r->importer, argv->source, &r->argv);
    for (int i = 0; i < KZ_COUNT(path); i++)
        kz_free_members(&levels[i]);
    r->importer->place = status == KZ_OK ? place : r->importer->place;
    return status;
}

/* --device names the GPU if that has a time in the file, or else the CPU. */
static bool has_gpu_times(kz_json benchmarks) {
    return memmem(benchmarks.at, (size_t)(benchmarks.end - benchmarks.at), "/time/gpu/", 10);
}

static kz_status read_document(reader *r, const kz_members *document) {
    const kz_json_member *benchmarks = kz_find_member(document, "benchmarks");
    const kz_database *db = r->importer->db;
    KZ_TRY(read_meta(r, document));
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(document, "devices"), keep_device, r));
    r->uses_gpu = r->importer->settings->device && has_gpu_times(benchmarks->source);
    KZ_TRY(kz_execute(db, "CREATE TEMP TABLE IF NOT EXISTS nvbench_claim"
                          " (series, benchmark, PRIMARY KEY (series, benchmark)) WITHOUT ROWID"));
    KZ_TRY(kz_visit_objects(r->importer, benchmarks, read_benchmark, r));
    return kz_execute(db, "DELETE FROM nvbench_claim");
}

kz_status kz_read_nvbench(kz_importer *importer, const kz_members *document) {
    reader r = {importer};
    importer->is_undated = !importer->settings->started_at;
    kz_status status = read_document(&r, document);
    if (status == KZ_BAD_INPUT && !kz_find_member(document, "meta"))
        status = kz_fail(status, "%s; nvbench's files from before it had a version are not read",
                         kz_message());
    for (int i = 0; i < r.device_count; i++)
        kz_free_members(&r.devices[i]);
    kz_free_members(&r.argv);
    kz_free_members(&r.axes);
    kz_free_members(&r.summaries);
    return status;
}
