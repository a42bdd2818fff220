/* `sweep`: its options, and its way over the devices. */
#include "cli/console.h"
#include "cli/sweep/sweeper.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double budget; /* in seconds; 0 if not given */
    double cases;  /* -1 if not given */
    double seed;   /* likewise */
    kz_shard shard;
    const char *junit, *failures;
    bool tally;
} sweep_settings;

enum { DEFAULT_BUDGET = 60, LONGEST_BUDGET = 30 * 24 * 3600, MOST_SHARDS = 10000 };

/* ---- Options ---- */

/* Takes a number and its unit from the text, or gives -1. */
static double take_duration(const char **text, bool needs_unit) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    int length = (int)strspn(*text, "0123456789.");
    kz_word digits = kz_format("%.*s", length, *text);
    char *end;
    double number = strtod(digits.text, &end);
    if (length == 0 || end != digits.text + length)
        return -1;
    *text += length;
    for (int i = 0; i < KZ_COUNT(units); i++)
        if (strncmp(*text, units[i].name, strlen(units[i].name)) == 0) {
            *text += strlen(units[i].name);
            return number * units[i].seconds;
        }
    return **text || needs_unit ? -1 : number;
}

static kz_status budget_option(const kz_option *option, const char *text, void *field) {
    double seconds = 0, part = 0;
    for (const char *rest = text; *rest && part >= 0;) {
        part = take_duration(&rest, rest != text);
        seconds += part;
    }
    if (part < 0 || seconds <= 0 || seconds > LONGEST_BUDGET)
        return kz_fail(KZ_BAD_INPUT,
                       "--budget takes a time above 0 and up to 30d, such as 90s, 30m or 1h30m; "
                       "not '%.100s'",
                       text);
    *(double *)field = seconds;
    return KZ_OK;
}

static kz_status shard_option(const kz_option *option, const char *text, void *field) {
    char *end = NULL;
    long index = isdigit((unsigned char)text[0]) ? strtol(text, &end, 10) : 0, count = 0;
    if (index > 0 && end[0] == '/' && isdigit((unsigned char)end[1]))
        count = strtol(end + 1, &end, 10);
    if (index < 1 || index > count || count > MOST_SHARDS || *end)
        return kz_fail(KZ_BAD_INPUT,
                       "--shard takes I/N, with I from 1 to N and N up to %d; not '%.100s'",
                       MOST_SHARDS, text);
    *(kz_shard *)field = (kz_shard){(int)index, (int)count};
    return KZ_OK;
}

#define FIELD(name) offsetof(sweep_settings, name)

static const sweep_settings defaults = {.cases = -1, .seed = -1};

static const kz_option own_options[] = {
    {"--budget", "TIME", budget_option, FIELD(budget),
     "such as 90s, 30m or 1h30m (default: 1m, or no limit with --cases)"},
    {"--cases", "N", kz_number_option, FIELD(cases), "stop after N random cases of each op",
     .values = {.max = 1e15}},
    {"--seed", "N", kz_number_option, FIELD(seed),
     "fixes the cases and their inputs; below 2^53 (default: a new one)",
     .values = {.max = 0x1p53 - 1}},
    {"--shard", "I/N", shard_option, FIELD(shard), "run part I of N, from 1; give all one --seed"},
    {"--junit", "FILE", kz_text_option, FIELD(junit),
     "write JUnit XML, with a test for each variant"},
    {"--failures", "FILE", kz_text_option, FIELD(failures),
     "retry the failures of this database, in place of those of --db"},
    {"--tally", NULL, kz_flag_option, FIELD(tally),
     "store only a count of the random cases that did not fail"},
    {0}};

/* ---- The sweep ---- */

typedef struct {
    kz_campaign campaign;
    const sweep_settings *settings;
    kz_query query;
    uint64_t seed;
    kz_word seed_text, shard_text;
    kz_case_plan edge[2], huge[2]; /* by the kind of device */
    kz_database failures;
    kz_junit junit;
    kz_sweeper sweeper;
    double end;
} expedition;

static kz_status make_plans(expedition *e) {
    const kz_options *options = e->campaign.options;
    if (options->suite == KZ_SUITE_QUICK || options->suite == KZ_SUITE_FULL)
        return kz_fail(KZ_BAD_INPUT, "sweep takes --suite edge or huge; `check` runs the others");
    /* With some axes held, many of the listed cases make no sense, but not all of them may. */
    e->query = options->query;
    e->query.lenient = true;
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        KZ_TRY(kz_plan_cases(options->registry, &e->query, KZ_SUITE_EDGE, kind, e->seed,
                             &e->edge[kind]));
        if (e->edge[kind].case_count == 0)
            return kz_fail(KZ_BAD_INPUT, "%s", kz_message());
        kz_restrict_plan(options->registry, kind, &e->edge[kind]);
        if (options->suite == KZ_SUITE_HUGE)
            KZ_TRY(kz_plan_cases(options->registry, &e->query, KZ_SUITE_HUGE, kind, e->seed,
                                 &e->huge[kind]));
        kz_restrict_plan(options->registry, kind, &e->huge[kind]);
    }
    return KZ_OK;
}

static kz_status report_device(expedition *e) {
    const kz_options *options = e->campaign.options;
    const char *sanitizer = kz_sanitizer_names[options->sanitizer];
    const char *const properties[][2] = {{"seed", e->seed_text.text},
                                         {"shard", e->shard_text.text},
                                         {"sanitizer", sanitizer ? sanitizer : "none"},
                                         {0}};
    if (!options->json)
        kz_print_standings(&e->sweeper);
    if (e->sweeper.unreached > 0)
        kz_notice("the budget ended before %" PRId64 " of the past, edge and huge cases had run",
                  e->sweeper.unreached);
    return kz_write_standings(&e->sweeper, properties, &e->junit);
}

/* The devices that are left share the time that is left. */
static kz_status sweep_device(expedition *e, int device) {
    kz_campaign *c = &e->campaign;
    const sweep_settings *settings = e->settings;
    kz_device_kind kind = device == KZ_CPU_INDEX ? KZ_DEVICE_CPU : KZ_DEVICE_CUDA;
    if (e->edge[kind].case_count == 0)
        return KZ_OK;
    double end = kz_seconds() + (e->end - kz_seconds()) / (c->last_device - device + 1);
    kz_close_sweeper(&e->sweeper);
    e->sweeper = (kz_sweeper){c,
                              {c->options->registry, &e->query, &e->edge[kind], &e->huge[kind],
                               e->seed, settings->shard.count ? settings->shard : (kz_shard){1, 1},
                               settings->cases < 0 ? INT64_MAX : (int64_t)settings->cases},
                              end,
                              settings->tally};
    KZ_TRY(kz_open_sweeper(&e->sweeper, settings->failures ? &e->failures : &c->db));
    KZ_TRY(
        kz_begin_device(c, device,
                        (kz_stored_run){.shard = settings->shard.count ? e->shard_text.text : NULL,
                                        .sweep_seed = &e->seed}));
    kz_status status = kz_sweep(&e->sweeper);
    e->end += e->sweeper.end - end;
    KZ_TRY(report_device(e));
    return status;
}

static kz_status conduct(expedition *e) {
    kz_campaign *c = &e->campaign;
    const sweep_settings *settings = e->settings;
    if (settings->failures)
        KZ_TRY(kz_open_database(&e->failures, settings->failures, false));
    KZ_TRY(kz_open_campaign(c, &e->edge[KZ_DEVICE_CUDA]));
    double unless_given = settings->cases < 0 ? DEFAULT_BUDGET : LONGEST_BUDGET;
    e->end = c->start + (settings->budget > 0 ? settings->budget : unless_given);
    fprintf(c->options->json ? stderr : stdout, "Sweeping with seed %s%s%s\n", e->seed_text.text,
            settings->shard.count ? ", shard " : "",
            settings->shard.count ? e->shard_text.text : "");
    kz_status status = KZ_OK;
    for (int device = c->first_device; device <= c->last_device && status == KZ_OK; device++)
        status = sweep_device(e, device);
    const int64_t none[KZ_VERDICTS] = {0};
    if (status == KZ_OK && memcmp(c->counts, none, sizeof none) == 0)
        return kz_fail(KZ_ENVIRONMENT, "nothing ran: the budget was too short, or none of what was "
                                       "selected falls to this shard and device");
    return kz_conclude(c, status);
}

/* A sweep that could not be made must not look green to whatever reads the XML. */
static kz_status conduct_with_junit(expedition *e) {
    KZ_TRY(make_plans(e));
    KZ_TRY(kz_spare_database(e->settings->junit, "--junit"));
    KZ_TRY(kz_open_junit(&e->junit, e->settings->junit));
    kz_status status = conduct(e);
    if (status > KZ_FAILED)
        kz_write_junit_suite(&e->junit, "kzoo",
                             (const char *const[][2]){{"seed", e->seed_text.text}, {0}},
                             &(kz_junit_test){"kzoo", "sweep", KZ_JUNIT_ERROR, kz_message()}, 1);
    KZ_TRY(kz_close_junit(&e->junit));
    return status;
}

static kz_status sweep(const kz_options *options) {
    expedition *e = calloc(1, sizeof *e);
    if (!e)
        return kz_out_of_memory();
    const sweep_settings *settings = e->settings = options->own;
    e->campaign = (kz_campaign){options, KZ_CHECK, .stores = true};
    e->seed = settings->seed < 0 ? kz_entropy() % 1000000000000 : (uint64_t)settings->seed;
    e->seed_text = kz_format("%" PRIu64, e->seed);
    e->shard_text = kz_format("%d/%d", (int)kz_max(settings->shard.index, 1),
                              (int)kz_max(settings->shard.count, 1));
    kz_status status = conduct_with_junit(e);
    kz_close_junit(&e->junit);
    kz_close_sweeper(&e->sweeper);
    kz_close_campaign(&e->campaign);
    kz_close_database(&e->failures);
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        kz_free_case_plan(&e->edge[kind]);
        kz_free_case_plan(&e->huge[kind]);
    }
    free(e);
    return status;
}

KZ_COMMAND(
    sweep, .order = 60, .run = sweep, .arguments = KZ_SELECTION, .selects = true,
    .summary = "hunt for failures in random cases, and shrink them",
    .description =
        "Retries the stored failures, runs each op's edge cases, and then draws random cases "
        "until\n"
        "the budget is spent. --suite huge adds the cases past 2^31 elements or 4 GiB. Axes and\n"
        "knobs that you give keep to your values. On the CPU, every case gets one of the fences.\n",
    .examples = "  kzoo sweep --budget 30m --junit sweep.xml\n"
                "  kzoo sweep OP dtype=f16,bf16 --load mine.cu\n"
                "  kzoo sweep --sanitizer racecheck --budget 10m\n"
                "  kzoo sweep --budget 2h --seed 7 --shard 3/8 --tally\n",
    .shared = "--except --suite --device --require-gpu --timeout --fence --sanitizer --load --db "
              "--only-loaded --label --commit --dump --json",
    KZ_OWN(own_options, defaults));
