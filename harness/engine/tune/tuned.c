#include "tune/tuned.h"

#include "support/listener.h"

static bool has_device(const kz_winners *winners, const char *device) {
    for (int i = 0; i < winners->count; i++)
        if (strcmp(winners->items[i].device.text, device) == 0)
            return true;
    return false;
}

kz_status kz_read_tuning(kz_plan *plan, const kz_tuning_store *store, kz_tuning *tuning) {
    for (int device = plan->first_device; device <= plan->last_device; device++) {
        kz_device_info info;
        KZ_TRY(kz_harness_describe_device(plan->harness, device, &info));
        if (!has_device(&tuning->winners, info.name.text))
            KZ_TRY(store->read_winners(store->store, plan->registry, info.name.text,
                                       &tuning->winners));
    }
    return KZ_OK;
}

void kz_free_tuning(kz_tuning *tuning) {
    free(tuning->winners.items);
    free(tuning->shipped.choices);
    free(tuning->wrong.items);
}

static bool selects(const kz_plan *plan, const kz_op_plan *op, const kz_winner *w) {
    for (int i = 0; i < op->trials.count; i++)
        if (&plan->registry->variants[op->trials.items[i].variant] == w->registered)
            return true;
    return false;
}

static bool is_selected(const kz_plan *plan, const kz_winner *w) {
    for (const kz_case_plan *cases = plan->cases; cases < plan->cases + 2; cases++)
        for (int i = 0; i < cases->op_count; i++)
            if (selects(plan, &cases->ops[i], w))
                return true;
    return false;
}

static void tell_of_lapsed(const kz_plan *plan, int count) {
    if (count > 0)
        kz_tell(plan->listener, "%d winner%s lapsed, since the source has changed; run `kzoo tune`",
                count, count == 1 ? " has" : "s have");
}

void kz_keep_selected(const kz_plan *plan, kz_tuning *tuning) {
    kz_winners *all = &tuning->winners;
    int kept = 0, lapsed = 0;
    for (int i = 0; i < all->count; i++) {
        const kz_winner *w = &all->items[i];
        lapsed += w->lapsed && is_selected(plan, w) &&
                  kz_find_winner(all, w->device.text, &w->c, w->registered) == w;
    }
    for (int i = 0; i < all->count; i++)
        if (all->items[i].median_us > 0 && is_selected(plan, &all->items[i]))
            all->items[kept++] = all->items[i];
    all->count = kept;
    tell_of_lapsed(plan, lapsed);
}

/* ---- Running ---- */

static const int64_t *shipped_knobs(const kz_tuning *tuning, const char *model, const kz_case *c,
                                    const kz_variant *variant) {
    _Alignas(max_align_t) unsigned char args[KZ_MAX_ARGS_SIZE];
    const kz_op_key *keyed = tuning->shipped.count > 0 ? kz_key_of(variant->op) : NULL;
    if (!keyed || !kz_library_hash(variant) || kz_stand_in_arguments(c, args) != KZ_OK)
        return NULL;
    uint64_t key = keyed->of(args);
    for (int i = 0; i < tuning->shipped.count; i++) {
        const kz_tuned *choice = &tuning->shipped.choices[i];
        if (choice->key == key && choice->variant == variant && strcmp(choice->model, model) == 0)
            return choice->knobs;
    }
    return NULL;
}

static const int64_t *knobs_of(const kz_winner *w) {
    return w->median_us > 0 ? w->knobs : NULL;
}

static void adjust(void *closure, const kz_plan *plan, kz_job *job) {
    kz_tuning *tuning = closure;
    const char *model = plan->run.device.name.text;
    kz_case c = kz_job_case(plan->registry, job);
    for (int i = 0; i < job->trials.count; i++) {
        kz_planned_trial *trial = &job->trials.items[i];
        const kz_registered *registered = &plan->registry->variants[trial->variant];
        const kz_variant *variant = registered->variant;
        if (kz_knob_count(variant) == 0)
            continue;
        const kz_winner *w = kz_find_winner(&tuning->winners, model, &c, registered);
        const int64_t *knobs =
            w && !w->lapsed ? knobs_of(w) : shipped_knobs(tuning, model, &c, variant);
        ++*(knobs ? &tuning->tuned : w && w->lapsed ? &tuning->lapsed : &tuning->untuned);
        if (!knobs)
            continue;
        for (int k = 0; k < kz_knob_count(variant); k++)
            if (!(trial->knobs_set >> k & 1))
                trial->knobs[k] = knobs[k];
        trial->knobs_set |= kz_trial_with(variant, knobs).knobs_set;
    }
}

/* A winner that is just what runs with no tuning has nothing to withdraw. */
static kz_status observe(void *closure, const kz_plan *plan, const kz_job *job,
                         const kz_trial_result *result) {
    kz_tuning *tuning = closure;
    if (!kz_is_wrong(result->verdict))
        return KZ_OK;
    const kz_planned_trial *trial = &job->trials.items[result->trial];
    const kz_registered *registered = &plan->registry->variants[trial->variant];
    kz_case c = kz_job_case(plan->registry, job);
    const kz_winner *w =
        kz_find_winner(&tuning->winners, plan->run.device.name.text, &c, registered);
    if (!w || !knobs_of(w) || memcmp(w->knobs, trial->knobs, sizeof w->knobs) != 0 ||
        !(w->beats_default || kz_trial_with(registered->variant, w->knobs).knobs_set))
        return KZ_OK;
    return KZ_ADD(&tuning->wrong, {w, result->verdict, result->findings});
}

static bool has_case(const kz_op_plan *op, const kz_case *c) {
    for (int i = 0; i < op->case_count; i++)
        if (kz_is_same_case(&op->cases[i].c, c))
            return true;
    return false;
}

static kz_status add_case(kz_op_plan *op, const kz_case *c, uint64_t seed) {
    kz_planned_case planned = {0};
    kz_layout layout;
    if (c->input_hash || has_case(op, c) || kz_case_layout(c, &layout) != KZ_OK)
        return KZ_OK;
    KZ_TRY(kz_default_case(c->op, seed, &planned.c));
    for (int a = 0; a < kz_axis_count(c->op); a++) {
        planned.stated |= (uint32_t)(planned.c.values[a] != c->values[a]) << a;
        planned.c.values[a] = c->values[a];
    }
    return kz_add_item(&op->cases, &op->case_count, &planned, sizeof planned);
}

static bool has_winner_in(const kz_plan *plan, const kz_op_plan *op, const kz_winner *w) {
    return w->median_us > 0 && !w->c.input_hash && selects(plan, op, w);
}

/* With no tuned case at all, the edge cases stay. */
static kz_status take_tuned_cases(const kz_plan *plan, const kz_winners *winners,
                                  kz_case_plan *cases) {
    bool has_any = false;
    for (int o = 0; o < cases->op_count; o++)
        for (int i = 0; i < winners->count; i++)
            has_any |= has_winner_in(plan, &cases->ops[o], &winners->items[i]);
    for (int o = 0; o < cases->op_count && has_any; o++) {
        kz_op_plan *op = &cases->ops[o];
        cases->case_count -= op->case_count;
        free(op->cases);
        op->cases = NULL;
        op->case_count = 0;
        for (int i = 0; i < winners->count; i++)
            if (has_winner_in(plan, op, &winners->items[i]))
                KZ_TRY(add_case(op, &winners->items[i].c, plan->request.seed));
        op->listed_count = op->case_count;
        cases->case_count += op->case_count;
    }
    return KZ_OK;
}

kz_status kz_apply_tuning(kz_plan *plan, kz_tuning *tuning) {
    tuning->shipped = kz_load_table(NULL);
    plan->adjust = adjust;
    plan->observe = observe;
    plan->closure = tuning;
    if (plan->request.purpose != KZ_CHECK || plan->choices.suite != KZ_NO_SUITE ||
        plan->choices.query.axis_count > 0 || plan->inputs.count > 0)
        return KZ_OK;
    KZ_TRY(take_tuned_cases(plan, &tuning->winners, &plan->cases[KZ_DEVICE_CPU]));
    return take_tuned_cases(plan, &tuning->winners, &plan->cases[KZ_DEVICE_CUDA]);
}

static kz_subject subject_of(const kz_winner *w) {
    return (kz_subject){w->device.text, w->mode.text, &w->c, w->registered};
}

kz_status kz_withdraw_wrong(const kz_plan *plan, const kz_tuning *tuning,
                            const kz_tuning_store *store) {
    int count = tuning->wrong.count;
    for (int i = 0; i < count; i++) {
        const kz_wrong_winner *wrong = &tuning->wrong.items[i];
        kz_subject subject = subject_of(wrong->winner);
        kz_attempt attempt = {.verdict = wrong->verdict};
        memcpy(attempt.knobs, wrong->winner->knobs, sizeof attempt.knobs);
        KZ_TRY(store->add_attempt(store->store, &subject, &attempt, wrong->findings.detail));
    }
    kz_tell(plan->listener, "%d winner%s failed, and %s withdrawn; run `kzoo tune` again", count,
            kz_plural(count), count == 1 ? "is" : "are");
    return KZ_OK;
}

void kz_end_tuning(const kz_plan *plan, const kz_tuning *tuning) {
    for (int i = 0; i < tuning->wrong.count; i++) {
        const kz_winner *w = tuning->wrong.items[i].winner;
        kz_subject subject = subject_of(w);
        kz_strike_from_table(&subject, w->knobs, plan->listener);
    }
    int defaults = tuning->lapsed + tuning->untuned;
    tell_of_lapsed(plan, tuning->lapsed);
    if (defaults > 0)
        kz_tell(plan->listener,
                "--tuned: %d of the %d trials with knobs had no winner, and kept "
                "their defaults",
                defaults, defaults + tuning->tuned);
}
