/* `compare` and `bisect`: two sets of stored runs, or revisions that are timed now. */
#include "cli/setup.h"
#include "cli/streams.h"
#include "revisions/bisection.h"
#include "support/host.h"

#include <unistd.h>

enum { DEFAULT_ROUNDS = 8 };

typedef struct {
    const char *base, *build, *program, *base_program, *keep;
    kz_word_list files; /* not the shared --load, which would load the working tree's here */
    double rounds;      /* 0 if not given */
    double threshold;
    bool markdown;
} settings;

static const settings defaults = {.threshold = 2};

static kz_status percent_option(const kz_option *option, const char *text, void *field) {
    int length = (int)strlen(text);
    return kz_number_option(
        option, kz_format("%.*s", length - (text[length - 1] == '%'), text).text, field);
}

/* Only those that were given, so that each revision's kzoo keeps its own defaults. */
static void add_bench_options(const kz_options *o, kz_words *words) {
    const kz_request *r = &o->request;
    const char *const texts[][2] = {
        {"--device", r->device}, {"--mode", r->mode}, {"--suite", r->suite}};
    for (int i = 0; i < KZ_COUNT(texts); i++)
        if (texts[i][1])
            kz_add_word(words, "%s=%s", texts[i][0], texts[i][1]);
    if (r->require_gpu)
        kz_add_word(words, "--require-gpu");
    if (r->only_loaded)
        kz_add_word(words, "--only-loaded");
    if (o->in_process)
        kz_add_word(words, "--in-process");
    if (o->seed != 1)
        kz_add_word(words, "--seed=%.0f", o->seed);
    if (o->entropy != 0)
        kz_add_word(words, "--entropy=%.0f", o->entropy);
    if (r->timeout != 0)
        kz_add_word(words, "--timeout=%f", r->timeout);
    for (int i = 0; i < o->query.exception_count; i++)
        kz_add_word(words, "--except=%s", o->query.exceptions[i]);
    for (int i = 0; i < o->inputs.count; i++)
        kz_add_word(words, "--input=%s", o->inputs.words[i]);
}

/* An option that was given and is only for timing revisions; empty if there is none. */
static kz_word option_for_timing(const kz_options *options) {
    const settings *own = options->own;
    kz_words given = {0};
    add_bench_options(options, &given);
    const char *name = own->files.count    ? "--load"
                       : own->rounds != 0  ? "--rounds"
                       : own->build        ? "--build"
                       : own->program      ? "--program"
                       : own->base_program ? "--base-program"
                       : own->keep         ? "--keep"
                       : given.count       ? given.words[0]
                                           : "";
    kz_word word = kz_format("%.*s", (int)strcspn(name, "="), name);
    kz_free_words(&given);
    return word;
}

/* No pattern ends so, which lets a shell's wildcard follow one --load. */
static bool is_file(const char *word) {
    static const char *const suffixes[] = {".cu", ".c", ".so", ".py"};
    for (int i = 0; i < KZ_COUNT(suffixes); i++)
        if (kz_ends_with(word, suffixes[i]) && !strchr(word, '='))
            return true;
    return false;
}

static void note_broken_pipe(int number) {
    kz_interrupted = number;
}

/* Opens an experiment on the operands from `first` on. Close it whatever this returns. */
static kz_status start_experiment(const kz_options *options, int first, kz_experiment *e) {
    const settings *own = options->own;
    *e = (kz_experiment){options->registry,
                         &kz_console,
                         stderr,
                         .build = own->build,
                         .program = own->program,
                         .base_program = own->base_program,
                         .keep = own->keep,
                         .label = options->label,
                         .rounds = own->rounds != 0 ? (int)own->rounds : DEFAULT_ROUNDS,
                         .threshold = own->threshold / 100};
    for (int i = 0; i < own->files.count; i++)
        kz_add_word(&e->files, "%s", own->files.words[i]);
    for (int i = first; i < options->operands.count; i++) {
        const char *word = options->operands.words[i];
        kz_add_word(is_file(word) ? &e->files : &e->arguments, "%s", word);
    }
    add_bench_options(options, &e->arguments);
    if (e->files.count == 0 && !e->program)
        return kz_fail(KZ_BAD_INPUT, "give the files to time, with --load FILE");
    if (e->base_program && !e->program)
        return kz_fail(KZ_BAD_INPUT, "--base-program needs --program");
    kz_catch_signals();
    signal(SIGPIPE, note_broken_pipe); /* the trees have to go then too */
    return kz_open_experiment(e);
}

#define FIELD(name) offsetof(settings, name)

/* Rows of a table of options. */
/* clang-format off */
#define COMMON_OPTIONS                                                                             \
    {"--load", "FILE", kz_repeated_option, FIELD(files),                                           \
     "a .cu, .c, .so or .py file, as each revision has it; may be repeated"},                      \
    {"--rounds", "N", kz_number_option, FIELD(rounds),                                             \
     "how often each revision is timed (default: 8)", .values = {.min = 1, .max = 64}},            \
    {"--threshold", "PERCENT", percent_option, FIELD(threshold),                                   \
     "a smaller change is none, nor is one below 0.5 us (default: 2)",                             \
     .values = {.kind = KZ_REAL, .max = 1e6}},                                                     \
    {"--build", "COMMAND", kz_text_option, FIELD(build),                                           \
     "a shell command that each revision runs first"},                                             \
    {"--program", "FILE", kz_text_option, FIELD(program),                                          \
     "time each revision with the kzoo that it builds there"}
/* clang-format on */

/* The shared options that they take. Most are handed on to `bench`. */
#define SHARED_OPTIONS                                                                             \
    "--db --label --json --device --require-gpu --mode --suite --except --seed --entropy "         \
    "--timeout --input --in-process --only-loaded"

/* ---- compare ---- */

static kz_status show(const kz_options *options, const kz_comparison *comparison) {
    const settings *own = options->own;
    kz_streams streams = kz_standard_streams(options, own->markdown);
    kz_clear_progress();
    return kz_write_comparison(comparison, &streams);
}

static kz_status compare_stored(const kz_options *options) {
    const settings *own = options->own;
    const kz_word_list *words = &options->operands;
    kz_word stray = option_for_timing(options);
    if (stray.text[0])
        return kz_fail(KZ_BAD_INPUT, "compare does not take %s without --base", stray.text);
    if (words->count < 2)
        return kz_fail(KZ_BAD_INPUT,
                       "compare takes two runs, commits, labels, devices or files; or --base");
    kz_query query = {0};
    for (int i = 2; i < words->count; i++)
        KZ_TRY(kz_query_add(&query, words->words[i]));
    kz_comparison comparison = {{options->registry, &query}, own->threshold / 100};
    kz_status status =
        kz_compare_sides(&comparison, words->words, kz_database_path(options), options->label);
    if (status == KZ_OK)
        status = show(options, &comparison);
    if (status == KZ_OK)
        status = kz_conclude_comparison(&comparison);
    kz_free_comparison(&comparison);
    return status;
}

static kz_status time_revisions(const kz_options *options, kz_experiment *experiment,
                                kz_revision_tree trees[2], kz_turns *turns) {
    const settings *own = options->own;
    kz_named_commit base;
    KZ_TRY(start_experiment(options, 0, experiment));
    KZ_TRY(kz_name_commit(experiment->top.text, own->base, &base));
    KZ_TRY(kz_prepare_tree(experiment, NULL, &trees[1]));
    KZ_TRY(kz_prepare_tree(experiment, &base, &trees[0]));
    KZ_TRY(kz_open_for_writing(options, &experiment->db));
    KZ_TRY(kz_take_turns(turns));
    KZ_TRY(show(options, &turns->comparison));
    return kz_conclude_comparison(&turns->comparison);
}

static kz_status compare_revisions(const kz_options *options) {
    kz_experiment experiment = {0};
    kz_revision_tree trees[2] = {0};
    kz_turns turns = {&experiment, {&trees[0], &trees[1]}};
    kz_status status = time_revisions(options, &experiment, trees, &turns);
    kz_end_turns(&turns);
    kz_discard_tree(&trees[0]);
    kz_discard_tree(&trees[1]);
    kz_close_experiment(&experiment);
    return status == KZ_UNSUPPORTED ? KZ_BAD_INPUT : status;
}

static kz_status compare(const kz_options *options) {
    const settings *own = options->own;
    if (own->markdown && options->json)
        return kz_fail(KZ_BAD_INPUT, "--markdown contradicts --json");
    return own->base ? compare_revisions(options) : compare_stored(options);
}

static const kz_option compare_options[] = {
    {"--base", "REVISION", kz_text_option, FIELD(base),
     "time this git revision as A, and the working tree as B"},
    COMMON_OPTIONS,
    {"--base-program", "FILE", kz_text_option, FIELD(base_program),
     "the base's kzoo, if it lies elsewhere than --program"},
    {"--keep", "DIR", kz_text_option, FIELD(keep),
     "keep the base's tree there, so that it is built only once"},
    {"--markdown", NULL, kz_flag_option, FIELD(markdown),
     "print the verdict and what changed, to fit in a comment"},
    {0}};

KZ_COMMAND(
    compare, .order = 80, .run = compare, .arguments = "[A B] [PATTERN...] [AXIS=V,V,...]...",
    .summary = "compare two revisions, runs, commits, labels, devices or files",
    .description =
        "Gives B's time over A's for each case, with an interval that allows for the noise "
        "between\n"
        "runs. Exits 1 if a case is surely slower, by more than the threshold, if it fails in B "
        "and\n"
        "not in A, or if it passed and now is skipped.\n"
        "\n"
        "With --base, it times that revision of the loaded files and the working tree in turns.\n"
        "The built-in variants are left out.\n"
        "\n"
        "Otherwise a side is a database file; or a run's id or a commit, or its start; or a "
        "label;\n"
        "or a device's model or UUID. Where a word could be two of these, write file:, run:,\n"
        "commit:, label: or device: before it. Any other word is left to git, as HEAD~3 or a "
        "tag.\n",
    .examples = "  kzoo compare --base main --load mine.cu --markdown\n"
                "  kzoo compare 1f3a9c2 8be04d7\n"
                "  kzoo compare before.db after.db --threshold 5\n"
                "  kzoo compare H100 H200 FAMILY --label nightly\n",
    .shared = SHARED_OPTIONS, KZ_OWN(compare_options, defaults));

/* ---- bisect ---- */

static kz_status show_ends(const void *closure, const kz_comparison *comparison) {
    const kz_options *options = closure;
    if (!options->json) {
        KZ_TRY(show(options, comparison));
        putchar('\n');
    }
    return KZ_OK;
}

static kz_status search(const kz_options *options, kz_bisection *b) {
    const kz_word_list *words = &options->operands;
    if (words->count < 2)
        return kz_fail(KZ_BAD_INPUT, "bisect takes a good commit and a bad one");
    KZ_TRY(start_experiment(options, 2, b->experiment));
    b->experiment->needs_all_files = true;
    /* The default database would be a new file in the user's checkout. */
    const char *db = kz_database_path(options);
    if (options->db || strcmp(db, KZ_DEFAULT_DATABASE) != 0 || access(db, F_OK) == 0)
        KZ_TRY(kz_open_for_writing(options, &b->experiment->db));
    KZ_TRY(kz_bisect(b, words->words[0], words->words[1]));
    kz_streams streams = kz_standard_streams(options, false);
    kz_clear_progress();
    return kz_write_bisection(b, &streams);
}

static kz_status bisect(const kz_options *options) {
    kz_experiment experiment = {0};
    kz_bisection bisection = {&experiment, show_ends, options};
    kz_status status = search(options, &bisection);
    kz_free_bisection(&bisection);
    kz_close_experiment(&experiment);
    return status;
}

static const kz_option bisect_options[] = {COMMON_OPTIONS, {0}};

KZ_COMMAND(
    bisect, .order = 85, .run = bisect, .arguments = "GOOD BAD [PATTERN...] [AXIS=V,V,...]...",
    .summary = "find the commit that made a kernel slow or wrong",
    .description =
        "Checks that the loaded files are worse at BAD than at GOOD, and then searches the "
        "commits\n"
        "between for that fault, in trees of its own. A crash or a hang counts as wrong. A commit\n"
        "that lacks a file or does not build is skipped.\n"
        "\n"
        "Exits 0 if it names the commit, 1 if skipped commits leave several, and 2 if BAD is no\n"
        "worse than GOOD or either cannot be measured.\n",
    .examples = "  kzoo bisect v1.2 HEAD --load mine.cu\n"
                "  kzoo bisect main~20 main --load mine.py OP/mine rows=4k --threshold 10\n",
    .shared = SHARED_OPTIONS, KZ_OWN(bisect_options, defaults));
