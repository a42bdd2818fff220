/* `tune` and `winners`: their options, and what they print. */
#include "tune/tune.h"

#include "cli/console.h"
#include "cli/setup.h"
#include "tables/table.h"

#include <errno.h>
#include <unistd.h>

static void print_winner(const kz_winner *w, bool is_best, bool is_old) {
    const kz_variant *variant = w->registered->variant;
    char text[2 * KZ_CASE_TEXT_SIZE] = "";
    kz_describe_winner(w, text, sizeof text);
    printf("%s%s %-12s %s%s%s\n", kz_style_code(is_best ? KZ_GREEN : KZ_PLAIN), is_best ? "*" : " ",
           variant->name, text, is_old ? ", in an earlier run" : "", kz_style_code(KZ_PLAIN));
}

static void print_case(void *json, const char *name, const kz_winner *winners, int count,
                       bool is_old) {
    const kz_winner *best = kz_best_winner(winners, count);
    kz_clear_progress();
    if (!*(bool *)json)
        printf("\n%s%s%s\n%s", kz_style_code(KZ_BOLD), name, kz_style_code(KZ_PLAIN),
               count ? "" : "  every variant skips this case\n");
    for (int i = 0; i < count; i++)
        if (*(bool *)json)
            kz_print_winner_json(stdout, &winners[i], &winners[i] == best);
        else
            print_winner(&winners[i], &winners[i] == best, is_old);
    if (count && !best && !*(bool *)json && winners->default_us > 0 && winners->default_variant)
        printf("* %-12s %9.1f us  stays the default\n", winners->default_variant->variant->name,
               winners->default_us);
    fflush(stdout);
}

static void print_device(void *json, const kz_device_info *device) {
    if (!*(bool *)json)
        kz_print_device(stdout, device);
}

static const kz_tune_settings defaults = {.budget = 600};

static const kz_option tune_options[] = {
    {"--budget", "TIME", kz_duration_option, offsetof(kz_tune_settings, budget),
     "the most to spend on all the cases, such as 90s or 1h30m (default: 10m)"},
    {"--exhaustive", NULL, kz_flag_option, offsetof(kz_tune_settings, exhaustive),
     "try every setting"},
    {"--fresh", NULL, kz_flag_option, offsetof(kz_tune_settings, fresh),
     "forget what earlier runs tried on these cases"},
    {0}};

static kz_status tune(const kz_options *options) {
    kz_request request = kz_request_of(options);
    bool json = options->json;
    kz_database db = {0};
    kz_tuner *tuner;
    kz_status status = kz_open_tuner(options->harness, &request, options->own, &tuner);
    kz_catch_signals();
    if (status == KZ_OK)
        status = kz_open_for_writing(options, &db);
    if (status == KZ_OK)
        status = kz_run_tuner(
            tuner, &(kz_tune_sink){kz_tuning_store_in(&db), print_device, print_case, &json});
    kz_clear_progress();
    kz_close_tuner(tuner);
    kz_close_database(&db);
    return status;
}

KZ_COMMAND(
    tune, .order = 45, .run = tune, .purpose = KZ_BENCH, .arguments = KZ_SELECTION, .selects = true,
    .summary = "find the best variant and knobs for each case, and keep them",
    .description =
        "Without axes, tunes the quick suite. A knob takes the values that you list, or else any\n"
        "that it allows. Only a verified setting can win. `bench --tuned`, `check --tuned` and\n"
        "libkzoo then use the winners. To resume after Ctrl-C, repeat the command.\n",
    .examples = "  kzoo tune OP rows=1k,4k --budget 10m\n"
                "  kzoo tune OP/mine mine.block=32..1k*2 --load mine.cu\n",
    .shared = "--except --suite --device --require-gpu --mode --seed --timeout --load "
              "--only-loaded --input --db --json" KZ_PROBLEM_OPTIONS,
    KZ_OWN(tune_options, defaults));

static const char *const no_table;

static const kz_option winners_options[] = {
    {"--table", "FILE", kz_text_option, 0, "write them as a tuning table, for libkzoo"}, {0}};

static kz_status show(const kz_winners *winners, bool json, const char *table) {
    int choices;
    for (int i = 0, count; i < winners->count && !table; i += count) {
        const kz_winner *w = &winners->items[i];
        char name[2 * KZ_CASE_TEXT_SIZE] = "";
        kz_append(name, sizeof name, "%s: %s ", w->device.text, w->c.op->name);
        kz_append_axes(&w->c, UINT32_MAX, name, sizeof name);
        print_case(&json, name, w, count = kz_count_of_case(winners, i), false);
    }
    if (winners->count == 0)
        kz_notice("there are no winners for this device and these variants");
    if (!table)
        return KZ_OK;
    KZ_TRY(kz_write_table(winners, table, &choices));
    kz_notice("%s has %d choice%s", table, choices, kz_plural(choices));
    return KZ_OK;
}

static kz_status list_winners(const kz_options *options) {
    const char *table = *(const char **)options->own;
    kz_request request = kz_request_of(options);
    kz_tuning tuning = {0};
    kz_plan *plan;
    if (options->query.axis_count || options->query.knob_count)
        return kz_fail(KZ_BAD_INPUT, "winners takes patterns, not axes or knobs");
    if (options->db && access(options->db, F_OK) != 0)
        return kz_fail(KZ_BAD_INPUT, "%s: %s", options->db, strerror(errno));
    KZ_TRY(kz_spare_database(table, "--table"));
    KZ_TRY(kz_harness_plan(options->harness, &request, &plan));
    kz_status status = kz_load_tuning(options, plan, &tuning);
    if (status == KZ_OK) {
        kz_keep_selected(plan, &tuning);
        kz_tell_of_damage(plan->listener);
        status = show(&tuning.winners, options->json, table);
    }
    kz_free_tuning(&tuning);
    kz_plan_free(plan);
    return status;
}

KZ_COMMAND(winners, .order = 46, .run = list_winners, .arguments = "[PATTERN...]", .selects = true,
           .summary = "show what `tune` has found for this device",
           .description = "Winners whose source has changed are left out. So are those of a file\n"
                          "that you do not --load.\n",
           .examples = "  kzoo winners OP --load mine.py --json\n"
                       "  kzoo winners --db fleet.db --table tuned.txt\n",
           .shared = "--except --device --require-gpu --load --only-loaded --db "
                     "--json" KZ_PROBLEM_OPTIONS,
           KZ_OWN(winners_options, no_table));
