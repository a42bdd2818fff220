#include "sweep/past.h"

#include <stdlib.h>

typedef struct {
    const kz_query *query;
    const kz_trial_list *trials;
    const kz_op *op;
    const kz_variant *variant;
    int variant_index;
    kz_past *past;
    kz_past_failure next;
    kz_value_list list;
} reader;

static bool take_axis(reader *r, const kz_json_member *axis) {
    int a = kz_axis_index(r->op, axis->key);
    if (a < 0 || !axis->text ||
        kz_parse_values(kz_axis_at(r->op, a), axis->text, &r->list) != KZ_OK)
        return false;
    r->next.c.values[a] = r->list.values[0];
    return true;
}

static bool take_knob(reader *r, const kz_json_member *setting) {
    int64_t value = strtoll(setting->text ? setting->text : "", NULL, 10);
    for (int k = 0; k < kz_knob_count(r->variant); k++) {
        const kz_knob *knob = &r->variant->knobs[k];
        if (strcmp(knob->name, setting->key) == 0 && value >= knob->min && value <= knob->max &&
            value % kz_max(knob->step, 1) == 0) {
            r->next.trial.knobs[k] = value;
            r->next.trial.knobs_set |= 1U << k;
            return true;
        }
    }
    return false;
}

static bool has_knobs_of(const kz_planned_trial *failed, const kz_planned_trial *planned) {
    for (int k = 0; k < KZ_MAX_KNOBS; k++)
        if (planned->knobs_set >> k & 1 && planned->knobs[k] != failed->knobs[k])
            return false;
    return planned->variant == failed->variant;
}

static bool is_asked_for(reader *r) {
    for (int i = 0; i < r->query->axis_count; i++) {
        const kz_setting *setting = &r->query->axes[i];
        int a = kz_axis_index(r->op, setting->name.text), v = 0;
        if (a < 0 || kz_parse_values(kz_axis_at(r->op, a), setting->values, &r->list) != KZ_OK)
            continue;
        while (v < r->list.count && r->list.values[v] != r->next.c.values[a])
            v++;
        if (v == r->list.count)
            return false;
    }
    for (int i = 0; i < r->trials->count; i++)
        if (has_knobs_of(&r->next.trial, &r->trials->items[i]))
            return true;
    return false;
}

/* The command that repeats a failure is the only record of its fence. */
static kz_placement fence_in(const char *detail) {
    for (kz_placement fence = KZ_FENCED_END; fence <= KZ_FENCED_START; fence++)
        if (strstr(detail, kz_format(" --fence %s", kz_fence_names[fence]).text))
            return fence;
    return KZ_GUARDED;
}

static kz_status take_failure(void *closure, const kz_stored_failure *stored) {
    reader *r = closure;
    r->next = (kz_past_failure){.trial = {r->variant_index}, fence_in(stored->detail)};
    kz_default_knobs(r->variant, r->next.trial.knobs);
    KZ_TRY(kz_default_case(r->op, stored->seed, &r->next.c));
    bool fits = true;
    for (int i = 0; i < stored->axes.count; i++)
        fits = fits && take_axis(r, &stored->axes.at[i]);
    for (int i = 0; i < stored->knobs.count; i++)
        fits = fits && take_knob(r, &stored->knobs.at[i]);
    kz_layout layout;
    if (fits && is_asked_for(r) && kz_case_layout(&r->next.c, &layout) == KZ_OK)
        r->past->failures[r->past->count++] = r->next;
    return KZ_OK;
}

kz_status kz_read_past(const kz_sweep_sink *from, const kz_registry *registry,
                       const kz_query *query, const kz_op_plan *op, kz_past *past) {
    *past = (kz_past){
        calloc((size_t)op->trials.count * KZ_FAILURES_A_VARIANT, sizeof(kz_past_failure))};
    if (!past->failures)
        return kz_out_of_memory();
    reader r = {query, &op->trials, registry->ops[op->op], .variant_index = -1, .past = past};
    for (int i = 0; i < op->trials.count; i++) {
        if (r.variant_index == op->trials.items[i].variant) /* with other knobs */
            continue;
        r.variant_index = op->trials.items[i].variant;
        r.variant = registry->variants[r.variant_index].variant;
        KZ_TRY(
            from->past_failures(from->store, r.variant, KZ_FAILURES_A_VARIANT, take_failure, &r));
    }
    return KZ_OK;
}
