/* `unjudged`: what became of the latest times, in a few lines for a night's summary. */
#include "cli/options.h"
#include "history/night.h"
#include "history/selection.h"
#include "support/json.h"

enum { MOST_EXAMPLES = 3 };

/* Each text follows "3 series ". */
static const struct {
    const char *name, *text;
} findings[KZ_FINDINGS] = {
    [KZ_CHANGED_TREE] = {"changed_tree",
                         "not judged: the times of a changed tree stay out of the history. Commit "
                         "or ignore what `git status` lists; if kzoo's own tree changed, build it "
                         "again"},
    [KZ_SLOWER_IN_CHANGED_TREE] = {"slower_in_changed_tree",
                                   "slower in a changed tree, and not judged in a clean one since. "
                                   "See `kzoo regressions --dirty`"},
    [KZ_BEHIND_LATER_COMMIT] =
        {"behind_later_commit",
         "slower than at the commits before tonight's, but `regressions` goes by a later commit. "
         "If that is another branch's, give each branch a label of its own"},
    [KZ_NOT_REMEASURED] = {"not_remeasured",
                           "not judged: a jump is unconfirmed, and was not measured again"},
    [KZ_UNCONFIRMED] = {"unconfirmed", "slower in every run tonight, but still unconfirmed: the "
                                       "history is too short or too noisy"},
    [KZ_NEW_METHOD] = {"new_method", "not judged: no earlier time has this version of the timer "
                                     "and the generators. The history starts again here"},
    [KZ_NEW_CARD] = {"new_card", "not judged: the earlier times are all from other cards or hosts. "
                                 "This card's history starts here"},
    [KZ_NEW_LABEL] = {"new_label", "not judged: the earlier times are all under other labels. This "
                                   "label's history starts here"},
    [KZ_OLDEST_COMMIT] = {"oldest_commit",
                          "not judged: the earlier times are all of later commits"},
    [KZ_NEW_SERIES] = {"new", "timed for the first time"},
    [KZ_SLIGHT_JUMP] = {"slight_jump", "slower by too little to tell from noise yet"},
    [KZ_JUDGED] = {"judged", "set against earlier times"}};

typedef struct {
    const char *since;
} settings;

typedef struct {
    const kz_options *options;
    kz_database db;
    kz_night night;
    char examples[KZ_FINDINGS][MOST_EXAMPLES * 2 * KZ_CASE_TEXT_SIZE];
} review;

static void print_json(const kz_night_series *found) {
    const kz_series *s = found->series;
    const char *const pairs[][2] = {{"finding", findings[found->finding].name},
                                    {"device", s->device},
                                    {"device_uuid", s->device_uuid},
                                    {"label", s->label},
                                    {"op", s->op},
                                    {"variant", s->variant},
                                    {"mode", s->mode},
                                    {"commit_id", found->latest->commit_id}};
    kz_print_json_texts(stdout, pairs, KZ_COUNT(pairs));
    printf(",\"params\":%s,\"knobs\":%s,\"ratio\":%s}\n", s->params, s->knobs,
           found->ratio > 0 ? kz_format("%.6g", found->ratio).text : "null");
}

static kz_status take_series(void *closure, const kz_night_series *found) {
    review *r = closure;
    const kz_series *s = found->series;
    if (r->options->json)
        print_json(found);
    bool is_news = kz_spoils_night(found->finding) || found->ratio > 0;
    if (!is_news || r->night.counts[found->finding] > MOST_EXAMPLES)
        return KZ_OK;
    char *text = r->examples[found->finding];
    size_t size = sizeof r->examples[0];
    kz_append(text, size, "\n    ");
    if (found->ratio > 0)
        kz_append(text, size, "%+.1f%%  ", 100 * (found->ratio - 1));
    kz_append(text, size, "%s/%s", s->op, s->variant);
    KZ_TRY(kz_append_subject(&r->db, (kz_subject){s->op, s->variant, s->params, s->knobs}, text,
                             size));
    kz_append(text, size, " on %s, at %s", s->device,
              kz_short_commit(found->latest->commit_id).text);
    if (found->finding == KZ_BEHIND_LATER_COMMIT)
        kz_append(text, size, "; the later commit is %s",
                  kz_short_commit(s->observations[s->count - 1].commit_id).text);
    return KZ_OK;
}

static void print_summary(const review *r, FILE *out) {
    const kz_night *night = &r->night;
    const char *label = night->label;
    if (night->timed == 0)
        fprintf(out, "No time was stored tonight%s%s, so none was judged.\n",
                label ? " under the label " : "", label ? label : "");
    else if (kz_is_all_new(night))
        fprintf(out, "No time was judged: tonight's variants, cases and modes share none with the "
                     "history.\n");
    else if (!night->has_history && kz_was_judged(night))
        fprintf(out, "This is the first night of this history, so there is no earlier time to "
                     "judge against.\n");
    for (kz_finding f = 0; f < KZ_FINDINGS; f++)
        if (night->counts[f] > 0)
            fprintf(out, "%d series %s.%s\n", night->counts[f], findings[f].text, r->examples[f]);
}

static kz_status conduct(review *r, kz_word *start) {
    const kz_options *options = r->options;
    const settings *own = options->own;
    KZ_TRY(kz_open_database(&r->db, kz_database_path(options), false));
    KZ_TRY(kz_night_start(&r->db, options->label, own->since, start));
    r->night = (kz_night){&r->db, options->label, start->text, take_series, r};
    KZ_TRY(kz_review_night(&r->night));
    print_summary(r, options->json ? stderr : stdout);
    return kz_was_judged(&r->night) ? KZ_OK : KZ_FAILED;
}

static kz_status run(const kz_options *options) {
    review r = {options};
    kz_word start;
    kz_status status = conduct(&r, &start);
    kz_close_database(&r.db);
    return status;
}

static const settings defaults;

static const kz_option own_options[] = {
    {"--since", "TIME", kz_text_option, offsetof(settings, since), KZ_SINCE_HELP}, {0}};

KZ_COMMAND(unjudged, .order = 96, .run = run,
           .summary = "say whether the latest times were judged, and why not",
           .description =
               "`regressions` is silent about a time that it left out, or had nothing to set\n"
               "against. This looks at each time since a given one, and exits 1 if there is none,\n"
               "or if a slowdown could have gone unseen. A history's first night passes.\n",
           .examples = "  kzoo unjudged --label nightly\n", .shared = "--db --label --json",
           KZ_OWN(own_options, defaults));
