/* The commands that time a suspected slowdown again, on the card where it was seen. */
#include "cli/console.h"
#include "cli/setup.h"
#include "cli/slowdowns.h"
#include "history/keys.h"
#include "history/selection.h"
#include "support/arrays.h"

#include <stdlib.h>
#include <string.h>

/* A card's number depends on the host and on CUDA_VISIBLE_DEVICES, so only its UUID is stored. */
typedef struct {
    kz_device_info *at; /* the CPU, and then each GPU */
    int count;
} cards;

static kz_status list_cards(const kz_options *options, cards *c) {
    int gpus = 0;
    KZ_TRY(kz_harness_count_gpus(options->harness, &gpus));
    for (int device = KZ_CPU_INDEX; device < gpus; device++) {
        KZ_TRY(kz_grow(&c->at, c->count, sizeof *c->at));
        if (kz_harness_describe_device(options->harness, device, &c->at[c->count]) == KZ_OK)
            c->count++;
        else
            kz_notice("%s", kz_message());
    }
    return KZ_OK;
}

kz_status kz_find_local_card(const kz_options *options, int gpu, kz_word *uuid) {
    cards c = {0};
    kz_status status = list_cards(options, &c);
    uuid->text[0] = '\0';
    for (int i = 0; i < c.count; i++)
        if (c.at[i].index == gpu)
            *uuid = c.at[i].uuid;
    free(c.at);
    if (status == KZ_OK && !uuid->text[0])
        return kz_fail(KZ_ENVIRONMENT, "this host has no GPU %d", gpu);
    return status;
}

static bool is_ours(const kz_registry *registry, const kz_slowdown *s) {
    for (int i = 0; i < registry->variant_count; i++) {
        const kz_variant *variant = registry->variants[i].variant;
        if (strcmp(variant->op, s->op) == 0 && strcmp(variant->name, s->variant) == 0)
            return true;
    }
    return false;
}

static void append_option(char *text, size_t size, const char *name, const char *value) {
    /* A value that starts with dashes would be taken for the next option. */
    kz_append(text, size, " %s%c", name, value[0] == '-' ? '=' : ' ');
    kz_append_shell_word(text, size, value);
}

enum { COMMAND_SIZE = 16 * KZ_CASE_TEXT_SIZE };

/* A commit with no repository came from --commit, and a repeat needs it too. A checkout speaks for
 * itself, and may have moved on. */
static const char given_commit_sql[] =
    "SELECT commit_id FROM result JOIN revision ON revision.id = result.revision"
    " WHERE result.id = ?1 AND repository IS NULL AND commit_id != 'unknown'";

static kz_status append_commit(void *command, sqlite3_stmt *row) {
    append_option(command, COMMAND_SIZE, "--commit", kz_column_text(row, 0));
    return KZ_OK;
}

static kz_status print_command(const kz_options *options, const kz_database *db,
                               const kz_slowdown *s, const kz_device_info *card, int64_t seed) {
    char text[COMMAND_SIZE] = "";
    kz_append_shell_word(text, sizeof text, options->program);
    kz_append(text, sizeof text, " bench ");
    kz_append_shell_word(text, sizeof text, s->op);
    kz_append(text, sizeof text, "/");
    kz_append_shell_word(text, sizeof text, s->variant);
    KZ_TRY(kz_append_subject(db, (kz_subject){s->op, s->variant, s->params, s->knobs}, text,
                             sizeof text));
    append_option(text, sizeof text, "--seed", kz_format("%lld", (long long)seed).text);
    append_option(text, sizeof text, "--device", kz_device_word(card).text);
    append_option(text, sizeof text, "--mode", s->mode);
    append_option(text, sizeof text, "--label", s->label);
    append_option(text, sizeof text, "--db", db->path);
    kz_field result = kz_integer_field("", true, s->last_result);
    KZ_TRY(kz_query_often(db, given_commit_sql, &result, 1, append_commit, text));
    for (int i = 0; i < options->loads.count; i++)
        append_option(text, sizeof text, "--load", options->loads.words[i]);
    /* A line that was cut, or that is two lines, must not reach a shell. */
    if (strlen(text) == sizeof text - 1 || strchr(text, '\n'))
        return kz_fail(KZ_BAD_INPUT, "the command for %s/%s does not fit on one line", s->op,
                       s->variant);
    puts(text);
    return KZ_OK;
}

/* Another tool's time cannot be repeated, nor one on input files, which are not stored. */
static const char seed_sql[] = "SELECT seed FROM results WHERE result_id = ?1 AND status = 'pass'"
                               " AND seed >= 0 AND json_extract(params, '$.input_hash') IS NULL";

static kz_status print_each(const kz_options *options, const kz_database *db,
                            const kz_regressions *r, cards *c) {
    int elsewhere = 0, foreign = 0;
    for (const kz_slowdown *s = r->slowdowns; s < r->slowdowns + r->slowdown_count; s++) {
        if (s->step.confirmed)
            continue;
        int64_t seed = -1;
        kz_field result = kz_integer_field("", true, s->last_result);
        KZ_TRY(kz_query_integer(db, seed_sql, &result, 1, &seed));
        if (seed < 0 || !s->mode[0] || !is_ours(options->registry, s)) {
            foreign++;
            continue;
        }
        if (!c->at)
            KZ_TRY(list_cards(options, c));
        int card = 0;
        while (card < c->count && strcmp(c->at[card].uuid.text, s->device_uuid) != 0)
            card++;
        if (card < c->count)
            KZ_TRY(print_command(options, db, s, &c->at[card], seed));
        else
            elsewhere++;
    }
    if (elsewhere > 0)
        kz_notice("left out %d jump%s on devices that this host lacks", elsewhere,
                  kz_plural(elsewhere));
    if (foreign > 0)
        kz_notice("left out %d jump%s of imported times, input files or variants that this kzoo "
                  "lacks",
                  foreign, kz_plural(foreign));
    return KZ_OK;
}

kz_status kz_print_remeasures(const kz_options *options, const kz_database *db,
                              const kz_regressions *regressions) {
    cards c = {0};
    kz_status status = regressions->slowdowns ? print_each(options, db, regressions, &c) : KZ_OK;
    free(c.at);
    return status;
}
