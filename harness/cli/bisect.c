/* `bisect`: the first commit at which the loaded files became slow or wrong. */
#include "revisions/bisection.h"

#include "cli/comparison_table.h"
#include "cli/revisions.h"
#include "cli/setup.h"
#include "support/json.h"

#include <unistd.h>

static const char *const findings[] = {[KZ_COMMIT_GOOD] = "good",
                                       [KZ_COMMIT_SLOWER] = "slower",
                                       [KZ_COMMIT_WRONG] = "wrong",
                                       [KZ_COMMIT_UNTESTABLE] = "skipped"};

static kz_status print_ends(const kz_comparison *comparison) {
    KZ_TRY(kz_print_comparison(comparison));
    putchar('\n');
    return KZ_OK;
}

static kz_status print_nothing(const kz_comparison *comparison) {
    return KZ_OK;
}

static void print_json(const kz_bisection *b) {
    const kz_tested_commit *bad = &b->tested[b->first_bad];
    const char *const texts[][2] = {{"commit_id", b->suspects.count == 1 ? bad->commit.id : NULL},
                                    {"verdict", findings[bad->finding]}};
    kz_print_json_texts(stdout, texts, KZ_COUNT(texts));
    printf(",\"ratio\":%s,\"suspects\":[",
           bad->finding == KZ_COMMIT_SLOWER ? kz_format("%.7g", bad->ratio).text : "null");
    for (int i = 0; i < b->suspects.count; i++)
        printf("%s\"%s\"", i ? "," : "", b->suspects.words[i]);
    printf("]}\n");
}

static void print_answer(const kz_bisection *b) {
    const kz_tested_commit *bad = &b->tested[b->first_bad];
    const char *kind = bad->finding == KZ_COMMIT_SLOWER ? "slow" : "wrong";
    if (b->suspects.count == 1) {
        printf("%s is the first bad commit\n  %s is %s", bad->commit.id, bad->commit.title, kind);
        if (bad->finding == KZ_COMMIT_SLOWER)
            printf(": it takes up to %.3f times as long, and BAD %.3f times", bad->ratio,
                   b->tested->ratio);
        printf("\n");
        return;
    }
    printf("Commits had to be skipped, so the first %s commit is one of these %d:\n", kind,
           b->suspects.count);
    for (int i = 0; i < b->suspects.count; i++) {
        const kz_tested_commit *t = kz_find_tested(b, b->suspects.words[i]);
        printf("  %s  %-7s", t->commit.id, findings[t->finding]);
        kz_print_line("  ", t->reason[0] ? t->reason : t->commit.title);
    }
}

static kz_status bisect(const kz_options *options, kz_bisection *b) {
    const kz_word_list *words = &options->operands;
    if (words->count < 2)
        return kz_fail(KZ_BAD_INPUT, "bisect takes a good commit and a bad one");
    KZ_TRY(kz_start_experiment(options, 2, b->experiment));
    b->experiment->needs_all_files = true;
    /* The default database would be a new file in the user's checkout. */
    const char *db = kz_database_path(options);
    if (options->db || strcmp(db, KZ_DEFAULT_DATABASE) != 0 || access(db, F_OK) == 0)
        KZ_TRY(kz_open_for_writing(options, &b->experiment->db));
    KZ_TRY(kz_bisect(b, words->words[0], words->words[1]));
    (options->json ? print_json : print_answer)(b);
    return b->suspects.count == 1 ? KZ_OK : KZ_FAILED;
}

static kz_status run(const kz_options *options) {
    kz_experiment experiment = {0};
    kz_bisection bisection = {&experiment, options->json ? print_nothing : print_ends};
    kz_status status = bisect(options, &bisection);
    kz_free_bisection(&bisection);
    kz_close_experiment(&experiment);
    return status;
}

static const kz_revision_settings defaults = {.threshold = 2};

static const kz_option own_options[] = {KZ_REVISION_OPTIONS, {0}};

KZ_COMMAND(
    bisect, .order = 85, .run = run, .arguments = "GOOD BAD [PATTERN...] [AXIS=V,V,...]...",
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
    .shared = KZ_REVISION_SHARED, KZ_OWN(own_options, defaults));
