#include "tune/tune.h"

#include "load/hashes.h"
#include "support/host.h"
#include "support/listener.h"
#include "tune/contest.h"
#include "tune/table.h"

#include <kzoo/tuned.h>

#include <math.h>

struct kz_tuner {
    kz_tune_settings settings;
    kz_plan *plan;
    bool has_timeout;
    kz_space *spaces; /* for each variant of the registry; of size 0 unless it is searched */
    const kz_tune_sink *sink;
    kz_winners known; /* on the device at hand */
    kz_winners found; /* in this run's cases, on every device */
    double end;
    int done, total,
        to_tune; /* cases; the last counts those that still want a share of the budget */
    int won, lost, cut_short, unreached;
    kz_contest contest;
};

/* ---- Planning ---- */

/* A mutant may well pass on one case, and libkzoo could never call a peer of the zoo's. */
static bool takes_part(const kz_plan *plan, const kz_planned_trial *trial) {
    kz_role role = plan->registry->variants[trial->variant].variant->role;
    return role <= KZ_TUNED ||
           (role == KZ_PEER &&
            (trial->named || trial->variant >= plan->harness->loader.built_in_count));
}

static kz_status open_spaces(kz_tuner *t, const kz_query *query, const kz_op_plan *op) {
    for (const kz_planned_trial *trial = op->trials.items;
         trial < op->trials.items + op->trials.count; trial++) {
        const kz_variant *variant = t->plan->registry->variants[trial->variant].variant;
        kz_space *space = &t->spaces[trial->variant];
        if (variant->role == KZ_MUTANT)
            return kz_fail(KZ_BAD_INPUT, "%s/%s is a mutant, which is wrong on purpose",
                           variant->op, variant->name);
        if (space->size > 0 || !takes_part(t->plan, trial))
            continue;
        KZ_TRY(kz_open_space(query, variant, space));
        if (t->settings.exhaustive && space->size > KZ_MOST_EXHAUSTED)
            return kz_fail(KZ_BAD_INPUT,
                           "%s/%s has %.0f settings, and --exhaustive takes up to %d; list the "
                           "values to try, as in %s.%s=V,V",
                           variant->op, variant->name, space->size, KZ_MOST_EXHAUSTED,
                           variant->name, variant->knobs[0].name);
    }
    return KZ_OK;
}

/* The knobs' values are kept from the plan, which would make a trial of each setting. */
static kz_status plan_without_knobs(kz_tuner *t, kz_harness *harness, kz_request request) {
    const char *words[KZ_MAX_WORDS + 1] = {0};
    int count = 0;
    for (const char *const *word = request.selection; word && *word; word++)
        if (!strchr(*word, '=') || strcspn(*word, ".") >= strcspn(*word, "="))
            words[count++] = *word;
    request.selection = words;
    request.purpose = KZ_BENCH;
    return kz_harness_plan(harness, &request, &t->plan);
}

kz_status kz_open_tuner(kz_harness *harness, const kz_request *request,
                        const kz_tune_settings *settings, kz_tuner **tuner) {
    const kz_registry *registry = kz_harness_registry(harness);
    kz_tuner *t = *tuner = calloc(1, sizeof *t);
    if (t)
        t->spaces = calloc((size_t)registry->variant_count + 1, sizeof *t->spaces);
    if (!t || !t->spaces)
        return kz_out_of_memory();
    t->settings = *settings;
    t->has_timeout = request->timeout != 0;
    kz_choices choices;
    KZ_TRY(kz_read_request(request, false, &choices));
    KZ_TRY(kz_check_query(registry, &choices.query));
    KZ_TRY(plan_without_knobs(t, harness, *request));
    for (int device = t->plan->first_device; device <= t->plan->last_device; device++) {
        const kz_case_plan *cases = &t->plan->cases[kz_kind_of(device)];
        t->total += cases->case_count;
        for (int i = 0; i < cases->op_count; i++)
            KZ_TRY(open_spaces(t, &choices.query, &cases->ops[i]));
    }
    return KZ_OK;
}

void kz_close_tuner(kz_tuner *t) {
    if (!t)
        return;
    for (int i = 0; t->plan && i < t->plan->registry->variant_count; i++)
        kz_free_space(&t->spaces[i]);
    kz_plan_free(t->plan);
    free(t->spaces);
    free(t->known.items);
    free(t->found.items);
    free(t->contest.vetted.items);
    free(t);
}

/* ---- One case ---- */

static void add_contender(kz_tuner *t, int variant, const kz_space *space, bool named) {
    kz_contest *contest = &t->contest;
    const kz_plan *plan = t->plan;
    kz_contender *c = &contest->contenders[contest->count++];
    *c = (kz_contender){variant,
                        {plan->run.device.name.text, kz_mode_names[plan->choices.mode], contest->c,
                         &plan->registry->variants[variant]},
                        {space, t->settings.exhaustive},
                        .named = named,
                        .wanted_for_itself =
                            named || variant >= plan->harness->loader.built_in_count};
    kz_default_knobs(c->subject.registered->variant, c->defaults);
}

/* Whether libkzoo might run this variant in place of one of its own that is searched. */
static bool may_be_default(const kz_tuner *t, int searched, const kz_variant *variant) {
    for (int i = 0; i < searched; i++) {
        const kz_variant *other = t->contest.contenders[i].subject.registered->variant;
        if (other->device == variant->device && strcmp(other->op, variant->op) == 0 &&
            kz_library_hash(other) && kz_library_hash(variant) && !kz_outranks(other, variant))
            return true;
    }
    return false;
}

/* Gives the number of contenders that are searched, which come first. */
static int set_up(kz_tuner *t, const kz_op_plan *op, const kz_case *c) {
    const kz_registry *registry = t->plan->registry;
    kz_contest *contest = &t->contest;
    contest->plan = t->plan;
    contest->store = &t->sink->store;
    contest->op = op;
    contest->c = c;
    contest->usual = NULL;
    contest->count = contest->failures_told = 0;
    for (int i = 0; i < op->trials.count; i++) {
        const kz_planned_trial *trial = &op->trials.items[i];
        if (t->spaces[trial->variant].size > 0)
            add_contender(t, trial->variant, &t->spaces[trial->variant], trial->named);
    }
    int searched = contest->count;
    for (int v = 0; v < registry->variant_count && contest->count < KZ_MAX_TRIALS; v++)
        if (t->spaces[v].size == 0 && may_be_default(t, searched, registry->variants[v].variant))
            add_contender(t, v, NULL, false);
    return searched;
}

/* With other rivals a variant has another default to beat, so they count too. */
static kz_word hash_search(const kz_tuner *t, int searched) {
    uint64_t hash = t->settings.exhaustive;
    for (const kz_contender *c = t->contest.contenders; c < t->contest.contenders + searched; c++) {
        kz_hash_text(&hash, c->subject.mode);
        kz_hash_text(&hash, c->subject.registered->variant->name);
        kz_hash_text(&hash, c->subject.registered->source_hash);
        kz_hash_space(&hash, c->search.space);
    }
    return kz_hash_word(hash);
}

static kz_status read_known(kz_tuner *t) {
    const kz_tuning_store *store = &t->sink->store;
    free(t->known.items);
    t->known = (kz_winners){0};
    return store->read_winners(store->store, t->plan->registry, t->plan->run.device.name.text,
                               &t->known);
}

static const kz_winner *old_winner(const kz_tuner *t, int contender) {
    const kz_subject *s = &t->contest.contenders[contender].subject;
    return kz_find_winner(&t->known, s->device, s->c, s->registered);
}

static bool is_tuned_already(const kz_tuner *t, int searched) {
    kz_word search = hash_search(t, searched);
    bool has_time = false;
    for (int i = 0; i < searched; i++) {
        const kz_winner *w = old_winner(t, i);
        if (!w || w->lapsed || !w->default_variant || strcmp(w->search.text, search.text) != 0)
            return false;
        has_time |= w->median_us > 0;
    }
    return has_time;
}

static kz_status contend(kz_tuner *t, int searched) {
    kz_contest *contest = &t->contest;
    const kz_tuning_store *store = contest->store;
    int first = t->found.count;
    bool is_finished = true;
    for (kz_contender *c = contest->contenders; c < contest->contenders + contest->count; c++)
        KZ_TRY(store->read_attempts(store->store, &c->subject, &c->search.attempts));
    KZ_TRY(kz_screen(contest));
    KZ_TRY(kz_hold_final(contest, &t->found));
    for (int i = 0; i < searched; i++)
        is_finished &= contest->contenders[i].is_searched;
    for (int i = first; i < t->found.count && is_finished; i++)
        t->found.items[i].search = hash_search(t, searched);
    t->cut_short += !is_finished;
    return t->found.count > first
               ? store->add_winners(store->store, t->found.items + first, t->found.count - first)
               : KZ_OK;
}

static void end_case(kz_tuner *t, int first, bool is_old) {
    int count = t->found.count - first;
    const kz_winner *winners = count ? t->found.items + first : NULL;
    bool passed = false, failed = false;
    for (int i = 0; i < count; i++) {
        passed |= winners[i].median_us > 0;
        failed |= winners[i].failed > 0;
    }
    t->won += passed;
    t->lost += failed && !passed;
    t->sink->end_case(t->sink->closure, t->contest.name, winners, count, is_old);
}

static kz_status tune_case(kz_tuner *t, const kz_op_plan *op, const kz_planned_case *planned) {
    kz_contest *contest = &t->contest;
    int searched = set_up(t, op, &planned->c), first = t->found.count;
    contest->name[0] = '\0';
    kz_append(contest->name, sizeof contest->name, "%s ", planned->c.op->name);
    kz_append_axes(&planned->c, planned->stated ? planned->stated : UINT32_MAX, contest->name,
                   sizeof contest->name);
    contest->is_derived = planned >= op->cases + op->listed_count;
    contest->done = t->done++;
    if (searched == 0)
        return KZ_OK;
    if (is_tuned_already(t, searched)) {
        for (int i = 0; i < searched; i++)
            KZ_TRY(KZ_ADD(&t->found, *old_winner(t, i)));
        end_case(t, first, true);
        return KZ_OK;
    }
    contest->total = t->total;
    contest->has_timeout = t->has_timeout;
    contest->budget = t->settings.budget;
    contest->end = t->end;
    contest->share = (t->end - kz_seconds()) / (double)kz_max(t->to_tune--, 1);
    if (contest->share <= 0) {
        t->unreached++;
        return KZ_OK;
    }
    kz_status status = contend(t, searched);
    for (int i = 0; i < contest->count; i++)
        free(contest->contenders[i].search.attempts.items);
    KZ_TRY(status);
    end_case(t, first, false);
    /* A failure may have withdrawn the winners of later cases. */
    return contest->failures_told > 0 ? read_known(t) : KZ_OK;
}

/* ---- Every case ---- */

/* All are forgotten at the start, so that a run without --fresh resumes one that had it. */
static kz_status forget_case(kz_tuner *t, const kz_op_plan *op, const kz_planned_case *planned) {
    set_up(t, op, &planned->c);
    for (int i = 0; i < t->contest.count; i++)
        KZ_TRY(
            t->sink->store.start_afresh(t->sink->store.store, &t->contest.contenders[i].subject));
    return KZ_OK;
}

static kz_status count_case(kz_tuner *t, const kz_op_plan *op, const kz_planned_case *planned) {
    int searched = set_up(t, op, &planned->c);
    t->to_tune += searched > 0 && !is_tuned_already(t, searched);
    return KZ_OK;
}

static kz_status visit_cases(kz_tuner *t, const kz_case_plan *cases,
                             kz_status (*visit)(kz_tuner *, const kz_op_plan *,
                                                const kz_planned_case *)) {
    for (const kz_op_plan *op = cases->ops; op < cases->ops + cases->op_count; op++)
        for (int i = 0; i < op->case_count; i++)
            KZ_TRY(visit(t, op, &op->cases[i]));
    return KZ_OK;
}

/* The table may have newer choices for other cases, from another database. */
static kz_status update_table(kz_tuner *t, int first_found) {
    int kept = 0;
    KZ_TRY(read_known(t));
    for (int i = 0; i < t->known.count; i++) {
        const kz_winner *w = t->found.items, *known = &t->known.items[i];
        bool is_wanted = false;
        for (int f = first_found; f < t->found.count && !is_wanted; f++)
            is_wanted =
                kz_is_same_case(&w[f].c, &known->c) && kz_library_hash(w[f].registered->variant);
        if (is_wanted)
            t->known.items[kept++] = *known;
    }
    t->known.count = kept;
    return kz_update_table(&t->known, t->plan->listener);
}

/* Until a device is open its winners are unknown, so each case of a later one wants a share. */
static kz_status tune_device(kz_tuner *t, int device) {
    const kz_case_plan *cases = &t->plan->cases[kz_kind_of(device)];
    if (cases->case_count == 0)
        return KZ_OK;
    /* A run measures the ceilings only for a benchmark, and only a cold time is held to them. */
    t->plan->request.purpose = t->plan->choices.mode == KZ_COLD ? KZ_BENCH : KZ_CHECK;
    KZ_TRY(kz_begin_run(t->plan, device, &(kz_sink){0}));
    t->sink->begin_device(t->sink->closure, &t->plan->run.device);
    t->contest.vetted.count = 0;
    if (t->end == 0)
        t->end = kz_seconds() + t->settings.budget;
    if (t->settings.fresh)
        KZ_TRY(visit_cases(t, cases, forget_case));
    KZ_TRY(read_known(t));
    t->to_tune = t->total - t->done - cases->case_count;
    KZ_TRY(visit_cases(t, cases, count_case));
    int first = t->found.count;
    kz_status status = visit_cases(t, cases, tune_case);
    char reason[KZ_MESSAGE_SIZE] = "";
    kz_append(reason, sizeof reason, "%s", kz_message());
    /* The winners are stored, so a table that cannot be written has lost nothing. */
    if (update_table(t, first) != KZ_OK)
        kz_tell(t->plan->listener, "libkzoo will not use these winners: %s", kz_message());
    return kz_fail(status, "%s", reason);
}

kz_status kz_run_tuner(kz_tuner *t, const kz_tune_sink *sink) {
    const kz_listener *listener = t->plan->listener;
    t->sink = sink;
    for (int device = t->plan->first_device; device <= t->plan->last_device; device++) {
        kz_status status = tune_device(t, device);
        if (status == KZ_INTERRUPTED)
            return kz_fail(status, "interrupted; to resume, repeat the command%s",
                           t->settings.fresh ? " without --fresh" : "");
        if (status == KZ_FAILED)
            kz_tell(listener, "%s", kz_message());
        KZ_TRY(status);
    }
    if (t->cut_short || t->unreached)
        kz_tell(listener,
                "the budget ran out, with %d case%s unfinished and %d not begun; to go on, repeat "
                "the command%s",
                t->cut_short, kz_plural(t->cut_short), t->unreached,
                t->settings.fresh ? " without --fresh" : "");
    if (t->lost) {
        kz_tell(listener,
                "no setting passed on %d case%s; those that have failed are tried again only with "
                "--fresh",
                t->lost, kz_plural(t->lost));
        return KZ_FAILED;
    }
    return t->won ? KZ_OK
                  : kz_fail(KZ_ENVIRONMENT, "nothing was tuned: no variant ran on any case");
}
