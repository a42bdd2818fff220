/* The likely cause of a slowdown, from what was stored with the results around it. */
#include "history/detect.h"

#include "history/estimates.h"
#include "history/kernels.h"
#include "store/database.h"

#include <math.h>
#include <string.h>

typedef enum { CODE, PRECISION, RESOURCES, SETTING, DISTURBANCE, CEILING, KERNEL, KINDS } kind;

typedef struct {
    const kz_database *db;
    char found[KINDS][KZ_CAUSE_SIZE];
    bool on_cpu, same_source, new_compiler;
} evidence;

static void note(evidence *e, kind k, const char *text) {
    kz_append(e->found[k], KZ_CAUSE_SIZE, "%s%s", e->found[k][0] ? ", " : "", text);
}

/* ---- What differs between the results on either side ---- */

#define BOTH_RESULTS " FROM results AS a, results AS b"
#define CHOSEN " WHERE a.result_id = ?1 AND b.result_id = ?2"

static const struct {
    kind kind;
    const char *column, *name, *name_from_zero, *unit;
} facts[] = {{CODE, "source_hash", "source ", NULL, ""},
             {PRECISION, "precision", "", NULL, ""},
             {RESOURCES, "registers", "registers ", NULL, ""},
             {RESOURCES, "spill_bytes", "spills ", "new spills ", " bytes"},
             {RESOURCES, "shared_bytes", "shared memory ", NULL, " bytes"},
             {SETTING, "driver", "driver ", NULL, ""},
             {SETTING, "toolkit", "toolkit ", NULL, ""},
             {SETTING, "host", "host ", NULL, ""},
             {SETTING, "power_limit_w", "power limit ", NULL, " W"},
             {SETTING, "ecc", "ECC ", NULL, ""}};

static kz_status note_facts(void *closure, sqlite3_stmt *row) {
    evidence *e = closure;
    for (int i = 0; i < KZ_COUNT(facts); i++) {
        const char *old = kz_column_text(row, 2 * i), *new = kz_column_text(row, 2 * i + 1);
        if (!*old || !*new)
            continue;
        if (strcmp(old, new) == 0) {
            e->same_source |= facts[i].kind == CODE;
            continue;
        }
        char text[KZ_CAUSE_SIZE] = "";
        bool from_zero = facts[i].name_from_zero && strcmp(old, "0") == 0;
        kz_append(text, sizeof text, "%s%s → %s%s",
                  from_zero ? facts[i].name_from_zero : facts[i].name, old, new, facts[i].unit);
        note(e, facts[i].kind, text);
        e->new_compiler |= strcmp(facts[i].column, "toolkit") == 0;
    }
    return KZ_OK;
}

static kz_status compare_facts(evidence *e, const kz_field results[2]) {
    char sql[1024] = "SELECT";
    for (int i = 0; i < KZ_COUNT(facts); i++)
        kz_append(sql, sizeof sql, "%s a.%s, b.%s", i ? "," : "", facts[i].column, facts[i].column);
    kz_append(sql, sizeof sql, BOTH_RESULTS CHOSEN);
    return kz_query_rows(e->db, sql, results, 2, note_facts, e);
}

/* SQLite has no part in a kernel's time. */
static const char libraries_sql[] =
    "SELECT old.key || ' ' || old.value || ' → ' || new.value" BOTH_RESULTS
    ", json_each(CASE WHEN json_valid(a.libraries) THEN a.libraries END) AS old"
    ", json_each(CASE WHEN json_valid(b.libraries) THEN b.libraries END) AS new" CHOSEN
    " AND old.key = new.key AND old.value != new.value AND old.key != 'sqlite'";

static kz_status note_library(void *e, sqlite3_stmt *row) {
    note(e, SETTING, kz_column_text(row, 0));
    return KZ_OK;
}

static const char kernels_sql[] =
    "SELECT a.kernels, b.kernels, max(b.median_us - a.median_us, 0)" BOTH_RESULTS CHOSEN;

static kz_status note_kernel(void *closure, sqlite3_stmt *row) {
    enum { LONGEST_NAME = 64 }; /* two of them leave room for the rest of the cause */
    evidence *e = closure;
    kz_kernel_change change = kz_find_changed_kernel(kz_column_text(row, 0), kz_column_text(row, 1),
                                                     sqlite3_column_double(row, 2));
    kz_append_kernel_change(&change, LONGEST_NAME, e->found[KERNEL], KZ_CAUSE_SIZE);
    return KZ_OK;
}

/* ---- What the device was doing, over several runs on either side ---- */

enum { WINDOW = 9 };
enum { THROTTLED, SHARED, DISTURBED, UNSTEADY, CLOCK, COPY_US, COPY_SLOWNESS, READINGS };

/* The first four count the runs that were flagged. A null is no flag, and no sign of calm. */
static const char readings_sql[] =
    "SELECT coalesce(throttle, '') != '', coalesce(other_processes, 0) > 0,"
    " coalesce(disturbed, 0), coalesce(disturbed AND status = 'pass' AND throttle IS NULL"
    " AND coalesce(other_processes, 0) = 0, 0), sm_clock_mhz, copy_us, 1.0 / copy_gbps, throttle"
    " FROM results WHERE result_id = ?1";

typedef struct {
    double values[READINGS][WINDOW], medians[READINGS]; /* 0 where nothing was read */
    int counts[READINGS];
    kz_word throttle;
} readings;

static kz_status keep_readings(void *closure, sqlite3_stmt *row) {
    readings *r = closure;
    for (int i = 0; i < READINGS; i++)
        if (sqlite3_column_type(row, i) != SQLITE_NULL)
            r->values[i][r->counts[i]++] = sqlite3_column_double(row, i);
    if (sqlite3_column_int(row, THROTTLED))
        r->throttle = kz_format("%s", kz_column_text(row, READINGS));
    return KZ_OK;
}

static kz_status read_window(const evidence *e, const kz_series *series, int from, int to,
                             readings *r) {
    for (int i = from; i < to; i++) {
        kz_field result = kz_integer_value(series->observations[i].result);
        KZ_TRY(kz_query_rows(e->db, readings_sql, &result, 1, keep_readings, r));
    }
    for (int i = 0; i < READINGS; i++)
        if (r->counts[i] > 0)
            r->medians[i] = kz_select_rank(r->values[i], r->counts[i], r->counts[i] / 2);
    return KZ_OK;
}

/* A change explains a step if it is at least half its size. */
static bool explains(double more, double less, const kz_step *step) {
    return more > 0 && less > 0 && more / less >= sqrt(step->ratio);
}

static kz_status note_readings(evidence *e, const kz_series *series, const kz_step *step) {
    int from = (int)kz_max(step->first - WINDOW, step > series->steps ? step[-1].last : 0);
    int start = (int)kz_max(step->first, step->last - WINDOW + 1); /* a drift shows at its end */
    bool is_last = step == series->steps + series->step_count - 1;
    int to = (int)kz_min(start + WINDOW, is_last ? series->count : step[1].first);
    const kz_observation *o = series->observations;
    /* Another version of the timer flags other things, and may time the copy otherwise. */
    for (int i = from; i < to; i++)
        if (o[i].method != o[step->first].method) {
            if (i < step->first)
                from = i + 1;
            else
                to = i;
        }
    readings before = {0}, after = {0};
    KZ_TRY(read_window(e, series, from, step->first, &before));
    KZ_TRY(read_window(e, series, start, to, &after));
    const double *old = before.medians, *new = after.medians;
    char text[KZ_CAUSE_SIZE] = "";
    bool slower_clock = explains(old[CLOCK], new[CLOCK], step);
    if (new[THROTTLED] > old[THROTTLED] || slower_clock) {
        kz_append(text, sizeof text, "throttled (%s", after.throttle.text);
        if (slower_clock)
            kz_append(text, sizeof text, "%s%.0f → %.0f MHz", after.throttle.text[0] ? ", " : "",
                      old[CLOCK], new[CLOCK]);
        kz_append(text, sizeof text, ")");
        note(e, DISTURBANCE, text);
    }
    if (new[SHARED] > old[SHARED])
        note(e, DISTURBANCE, "shared with another process");
    if (new[DISTURBED] > old[DISTURBED] && !e->found[DISTURBANCE][0])
        note(e, DISTURBANCE,
             new[UNSTEADY] ? "disturbed (the copy beside the variant was unsteady or slow)"
                           : "disturbed");
    int copy = old[COPY_US] > 0 && new[COPY_US] > 0 ? COPY_US : COPY_SLOWNESS;
    if (explains(new[copy], old[copy], step))
        note(e, CEILING, kz_format("%+.1f%%", 100 * (new[copy] / old[copy] - 1)).text);
    return KZ_OK;
}

/* ---- The verdict ---- */

/* Cutting text to fit may have split a character. */
static void drop_broken_end(char *text) {
    size_t end = strlen(text);
    if (end < KZ_CAUSE_SIZE - 1)
        return;
    while (end > 0 && ((unsigned char)text[end - 1] & 0xC0) == 0x80)
        end--;
    text[end > 0 ? end - 1 : 0] = '\0';
}

static void write_cause(evidence *e, char *cause) {
    /* The same source takes other registers under another compiler. */
    bool resources_moved = e->found[RESOURCES][0];
    bool new_code = e->found[CODE][0] || (resources_moved && !e->new_compiler);
    if (resources_moved && !new_code)
        note(e, SETTING, e->found[RESOURCES]);
    const struct {
        bool applies;
        const char *lead, *detail, *close;
    } clauses[] = {
        {new_code && !resources_moved, "the variant's code changed", "", ""},
        {new_code && resources_moved, "the variant's code changed (", e->found[RESOURCES], ")"},
        {e->found[PRECISION][0], "its precision changed (", e->found[PRECISION], ")"},
        {e->found[SETTING][0],
         e->same_source && !new_code ? "the source is the same, and the environment changed ("
                                     : "the environment changed (",
         e->found[SETTING], ")"},
        {e->found[DISTURBANCE][0], e->on_cpu ? "the CPU was " : "the GPU was ",
         e->found[DISTURBANCE], ""},
        {e->found[CEILING][0], "the copy ceiling moved too (", e->found[CEILING],
         new_code || e->found[PRECISION][0] ? ")" : "), so it is the machine"},
        {e->found[KERNEL][0], "", e->found[KERNEL], ""}};
    cause[0] = '\0';
    for (int i = 0; i < KZ_COUNT(clauses); i++)
        if (clauses[i].applies)
            kz_append(cause, KZ_CAUSE_SIZE, "%s%s%s%s", cause[0] ? "; " : "", clauses[i].lead,
                      clauses[i].detail, clauses[i].close);
    if (!cause[0])
        kz_append(cause, KZ_CAUSE_SIZE, "unknown");
    drop_broken_end(cause);
}

kz_status kz_name_cause(const kz_database *db, const kz_series *series, kz_step *step) {
    evidence e = {db, .on_cpu = kz_names_device("cpu", "", series->device_uuid)};
    const kz_field results[] = {kz_integer_value(series->observations[step->earliest - 1].result),
                                kz_integer_value(series->observations[step->latest].result)};
    KZ_TRY(compare_facts(&e, results));
    KZ_TRY(kz_query_rows(db, libraries_sql, results, 2, note_library, &e));
    /* A drift shows at its end. */
    const kz_observation *slow = &series->observations[kz_max(step->latest, step->last)];
    KZ_TRY(kz_query_rows(db, kernels_sql, KZ_FIELDS(results[0], kz_integer_value(slow->result)),
                         note_kernel, &e));
    KZ_TRY(note_readings(&e, series, step));
    write_cause(&e, step->cause);
    return KZ_OK;
}
