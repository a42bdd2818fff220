/* `compare`: two sets of stored runs, or two revisions that it times now. */
#include "cli/comparison_table.h"
#include "cli/revisions.h"
#include "cli/setup.h"
#include "revisions/turns.h"

static kz_status conclude(const kz_options *options, const kz_comparison *c) {
    const kz_revision_settings *own = options->own;
    KZ_TRY(options->json   ? kz_print_comparison_json(c)
           : own->markdown ? kz_print_comparison_markdown(c)
                           : kz_print_comparison(c));
    return kz_conclude_comparison(c);
}

static kz_status compare_stored(const kz_options *options) {
    const kz_revision_settings *own = options->own;
    const kz_word_list *words = &options->operands;
    kz_word stray = kz_option_for_timing(options);
    if (stray.text[0])
        return kz_fail(KZ_BAD_INPUT, "compare does not take %s without --base", stray.text);
    if (words->count < 2)
        return kz_fail(KZ_BAD_INPUT,
                       "compare takes two runs, commits, labels, devices or files; or --base");
    kz_query query = {0};
    for (int i = 2; i < words->count; i++)
        KZ_TRY(kz_query_add(&query, words->words[i]));
    kz_side sides[2] = {0};
    kz_comparison comparison = {
        sides, {&sides[0].db, options->registry, &query}, own->threshold / 100};
    kz_status status = KZ_OK;
    for (int i = 0; i < 2 && status == KZ_OK; i++)
        status =
            kz_open_side(&sides[i], words->words[i], kz_database_path(options), options->label);
    if (status == KZ_OK)
        status = kz_compare_sides(&comparison);
    if (status == KZ_OK)
        status = conclude(options, &comparison);
    kz_free_comparison(&comparison);
    kz_close_database(&sides[0].db);
    kz_close_database(&sides[1].db);
    return status;
}

static kz_status time_revisions(const kz_options *options, kz_experiment *experiment,
                                kz_revision_tree trees[2], kz_turns *turns) {
    const kz_revision_settings *own = options->own;
    kz_named_commit base;
    KZ_TRY(kz_start_experiment(options, 0, experiment));
    KZ_TRY(kz_name_commit(experiment->top.text, own->base, &base));
    KZ_TRY(kz_prepare_tree(experiment, NULL, &trees[1]));
    KZ_TRY(kz_prepare_tree(experiment, &base, &trees[0]));
    KZ_TRY(kz_open_for_writing(options, &experiment->db));
    KZ_TRY(kz_take_turns(turns));
    return conclude(options, &turns->comparison);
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

static kz_status run(const kz_options *options) {
    const kz_revision_settings *own = options->own;
    if (own->markdown && options->json)
        return kz_fail(KZ_BAD_INPUT, "--markdown contradicts --json");
    return own->base ? compare_revisions(options) : compare_stored(options);
}

static const kz_revision_settings defaults = {.threshold = 2};

static const kz_option own_options[] = {
    {"--base", "REVISION", kz_text_option, KZ_REVISION_FIELD(base),
     "time this git revision as A, and the working tree as B"},
    KZ_REVISION_OPTIONS,
    {"--base-program", "FILE", kz_text_option, KZ_REVISION_FIELD(base_program),
     "the base's kzoo, if it lies elsewhere than --program"},
    {"--keep", "DIR", kz_text_option, KZ_REVISION_FIELD(keep),
     "keep the base's tree there, so that it is built only once"},
    {"--markdown", NULL, kz_flag_option, KZ_REVISION_FIELD(markdown),
     "print the verdict and what changed, to fit in a comment"},
    {0}};

KZ_COMMAND(
    compare, .order = 80, .run = run, .arguments = "[A B] [PATTERN...] [AXIS=V,V,...]...",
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
    .shared = KZ_REVISION_SHARED, KZ_OWN(own_options, defaults));
