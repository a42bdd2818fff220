/* The commands that time a suspected slowdown again, on the card where it was seen. */
#include "history/regression_list.h"

#include "store/database.h"
#include "support/listener.h"

enum { COMMAND_SIZE = 16 * KZ_CASE_TEXT_SIZE };

/* Another tool's time cannot be repeated, nor one on input files, which are not stored. */
static const char seed_sql[] = "SELECT seed FROM results WHERE result_id = ?1 AND status = 'pass'"
                               " AND seed >= 0 AND json_extract(params, '$.input_hash') IS NULL";

/* A commit with no repository came from --commit, and a repeat needs it too. A checkout speaks for
 * itself, and may have moved on. */
static const char given_commit_sql[] =
    "SELECT 1 FROM result JOIN revision ON revision.id = result.revision"
    " WHERE result.id = ?1 AND repository IS NULL AND commit_id != 'unknown'";

static bool is_registered(const kz_registry *registry, const kz_series *s) {
    for (int i = 0; i < registry->variant_count; i++) {
        const kz_variant *variant = registry->variants[i].variant;
        if (strcmp(variant->op, s->op) == 0 && strcmp(variant->name, s->variant) == 0)
            return true;
    }
    return false;
}

static void append_word(char *command, const char *before, const char *word) {
    kz_append(command, COMMAND_SIZE, "%s", before);
    kz_append_shell_word(command, COMMAND_SIZE, word);
}

/* A value that starts with dashes would be taken for the next option. */
static void append_option(char *command, const char *name, const char *value) {
    append_word(command, kz_format(" %s%c", name, value[0] == '-' ? '=' : ' ').text, value);
}

static kz_status append_bench(char *command, const kz_database *db, const kz_slowdown *s,
                              const kz_local_device *device, int64_t seed) {
    append_word(command, " bench ", s->series.op);
    append_word(command, "/", s->series.variant);
    KZ_TRY(kz_append_settings(kz_series_trial(&s->series), command, COMMAND_SIZE));
    append_option(command, "--seed", kz_format("%lld", (long long)seed).text);
    append_option(command, "--device", device->name.text);
    append_option(command, "--mode", s->series.mode);
    append_option(command, "--label", s->series.label);
    append_option(command, "--db", db->path);
    int64_t was_given = 0;
    KZ_TRY(kz_query_integer(db, given_commit_sql, KZ_FIELDS(kz_integer_value(s->newest.result)),
                            &was_given));
    if (was_given)
        append_option(command, "--commit", s->newest.commit_id);
    return KZ_OK;
}

static const kz_local_device *find_device(const kz_local_devices *devices, const char *uuid) {
    for (int i = 0; i < devices->count; i++)
        if (strcmp(devices->items[i].uuid.text, uuid) == 0)
            return &devices->items[i];
    return NULL;
}

kz_status kz_write_remeasures(kz_regression_list *l, const char *program, const char *const *loads,
                              int load_count, FILE *out) {
    int elsewhere = 0, unrepeatable = 0;
    for (int i = 0; i < l->regressions.slowdowns.count; i++) {
        const kz_slowdown *s = &l->regressions.slowdowns.items[i];
        if (s->step.confirmed)
            continue;
        int64_t seed = -1;
        KZ_TRY(kz_query_integer(&l->db, seed_sql, KZ_FIELDS(kz_integer_value(s->newest.result)),
                                &seed));
        if (seed < 0 || !*s->series.mode || !is_registered(l->selection.registry, &s->series)) {
            unrepeatable++;
            continue;
        }
        if (!l->devices.items)
            KZ_TRY(l->find_devices(l->closure, &l->devices));
        const kz_local_device *device = find_device(&l->devices, s->series.device_uuid);
        if (!device) {
            elsewhere++;
            continue;
        }
        char command[COMMAND_SIZE] = "";
        append_word(command, "", program);
        KZ_TRY(append_bench(command, &l->db, s, device, seed));
        for (int j = 0; j < load_count; j++)
            append_option(command, "--load", loads[j]);
        /* A line that was cut, or that is two lines, must not reach a shell. */
        if (strlen(command) == COMMAND_SIZE - 1 || strchr(command, '\n'))
            return kz_fail(KZ_BAD_INPUT, "the command for %s/%s does not fit on one line",
                           s->series.op, s->series.variant);
        fprintf(out, "%s\n", command);
    }
    if (elsewhere > 0)
        kz_tell(l->listener, "left out %d jump%s on devices that this host lacks", elsewhere,
                kz_plural(elsewhere));
    if (unrepeatable > 0)
        kz_tell(
            l->listener,
            "left out %d jump%s of imported times, input files or variants that this kzoo lacks",
            unrepeatable, kz_plural(unrepeatable));
    return KZ_OK;
}
