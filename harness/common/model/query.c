#include "model/query.h"

#include "support/speller.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

const char *kz_role_name(kz_role role) {
    static const char *const names[] = {"cpu", "naive", "tuned", "peer", "mutant"};
    return names[role];
}

kz_status kz_query_add(kz_query *query, const char *word) {
    if (query->pattern_count + query->axis_count + query->knob_count == KZ_MAX_WORDS)
        return kz_fail(KZ_BAD_INPUT, "more than %d patterns and settings", KZ_MAX_WORDS);
    const char *equals = strchr(word, '=');
    if (!equals) {
        query->patterns[query->pattern_count++] = word;
        return KZ_OK;
    }
    kz_setting setting = {kz_format("%.*s", (int)(equals - word), word), equals + 1};
    bool is_knob = strchr(setting.name.text, '.') != NULL;
    kz_setting *settings = is_knob ? query->knobs : query->axes;
    int *count = is_knob ? &query->knob_count : &query->axis_count;
    for (int i = 0; i < *count; i++)
        if (strcmp(settings[i].name.text, setting.name.text) == 0)
            return kz_fail(KZ_BAD_INPUT, "%s is set twice; list its values once, with commas",
                           setting.name.text);
    settings[(*count)++] = setting;
    return KZ_OK;
}

kz_status kz_query_except(kz_query *query, const char *pattern) {
    if (query->exception_count == KZ_MAX_WORDS)
        return kz_fail(KZ_BAD_INPUT, "--except is given more than %d times", KZ_MAX_WORDS);
    query->exceptions[query->exception_count++] = pattern;
    return KZ_OK;
}

typedef enum { UNMATCHED, MATCHED, NAMED } match;

static bool matches_op(const char *pattern, const kz_op *op) {
    kz_word left = kz_format("%.*s", (int)strcspn(pattern, "/"), pattern);
    return fnmatch(left.text, op->name, 0) == 0 || fnmatch(left.text, op->family, 0) == 0;
}

static match match_any_role(const char *pattern, const kz_op *op, const kz_variant *variant) {
    if (strcmp(variant->op, op->name) != 0 || !matches_op(pattern, op))
        return UNMATCHED;
    const char *slash = strchr(pattern, '/'), *right = slash ? slash + 1 : "*";
    if (strcmp(right, variant->name) == 0)
        return NAMED;
    return fnmatch(right, variant->name, 0) == 0 ? MATCHED : UNMATCHED;
}

static match match_pattern(const char *pattern, const kz_op *op, const kz_variant *variant) {
    match how = match_any_role(pattern, op, variant);
    return how == MATCHED && variant->role == KZ_MUTANT ? UNMATCHED : how;
}

static match match_query(const kz_query *query, const kz_op *op, const kz_variant *variant) {
    for (int i = 0; i < query->exception_count; i++)
        if (match_any_role(query->exceptions[i], op, variant) != UNMATCHED)
            return UNMATCHED;
    match best = query->pattern_count ? UNMATCHED : match_pattern("*", op, variant);
    for (int i = 0; i < query->pattern_count; i++)
        best = (match)kz_max(best, match_pattern(query->patterns[i], op, variant));
    return best;
}

static kz_status check_pattern(const kz_registry *registry, const char *pattern) {
    kz_speller speller = {.typed = pattern};
    bool has_variant = strchr(pattern, '/') != NULL, op_exists = false;
    const kz_variant *namesake = NULL; /* which matters only if no op has that name too */
    for (int o = 0; o < registry->op_count; o++) {
        const kz_op *op = registry->ops[o];
        op_exists |= matches_op(pattern, op);
        if (!has_variant) {
            kz_speller_offer(&speller, op->name);
            kz_speller_offer(&speller, op->family);
        }
        for (int e = 0; e < registry->variant_count; e++) {
            const kz_variant *variant = registry->variants[e].variant;
            if (match_pattern(pattern, op, variant) != UNMATCHED)
                return KZ_OK;
            if (!namesake && strcmp(pattern, variant->name) == 0)
                namesake = variant;
            if (has_variant && variant->role != KZ_MUTANT)
                kz_speller_offer(&speller, kz_format("%s/%s", variant->op, variant->name).text);
        }
    }
    if (namesake && !op_exists)
        return kz_fail(KZ_BAD_INPUT, "'%s' is a variant: write %s/%s, or '*/%s'", pattern,
                       namesake->op, pattern, pattern);
    if (op_exists && !has_variant)
        return kz_fail(KZ_BAD_INPUT, "'%s' has no variant for this command", pattern);
    return kz_speller_fail(&speller, op_exists ? "variant" : "op");
}

static kz_word knob_name(const kz_variant *variant, int knob) {
    return kz_format("%s.%s", variant->name, variant->knobs[knob].name);
}

static kz_status check_knob(const kz_registry *registry, const kz_query *query, const char *name) {
    kz_speller speller = {.typed = name};
    for (int o = 0; o < registry->op_count; o++)
        for (int e = 0; e < registry->variant_count; e++) {
            const kz_variant *variant = registry->variants[e].variant;
            if (match_query(query, registry->ops[o], variant) == UNMATCHED)
                continue;
            for (int k = 0; k < kz_knob_count(variant); k++) {
                if (strcmp(knob_name(variant, k).text, name) == 0)
                    return KZ_OK;
                kz_speller_offer(&speller, knob_name(variant, k).text);
            }
        }
    return kz_speller_fail(&speller, "knob of the selected variants");
}

kz_status kz_check_query(const kz_registry *registry, const kz_query *query) {
    for (int i = 0; i < query->pattern_count; i++)
        KZ_TRY(check_pattern(registry, query->patterns[i]));
    for (int i = 0; i < query->exception_count; i++)
        KZ_TRY(check_pattern(registry, query->exceptions[i]));
    for (int i = 0; i < query->knob_count; i++)
        KZ_TRY(check_knob(registry, query, query->knobs[i].name.text));
    return KZ_OK;
}

kz_status kz_knob_values(const kz_query *query, const kz_variant *variant, int k,
                         kz_value_list *list) {
    const kz_knob *knob = &variant->knobs[k];
    const kz_setting *setting = query->knobs, *end = setting + query->knob_count;
    while (setting < end && strcmp(knob_name(variant, k).text, setting->name.text) != 0)
        setting++;
    list->count = 0;
    if (setting == end)
        return KZ_OK;
    kz_axis axis = {setting->name.text, .min = (double)knob->min, .max = (double)knob->max};
    KZ_TRY(kz_parse_values(&axis, setting->values, list));
    for (int i = 0; i < list->count; i++)
        if (knob->step > 1 && (int64_t)list->values[i] % knob->step != 0)
            return kz_fail(KZ_BAD_INPUT, "%s: %.0f is not a multiple of %" PRId64, axis.name,
                           list->values[i], knob->step);
    return KZ_OK;
}

static kz_status too_many(const kz_variant *variant) {
    return kz_fail(KZ_BAD_INPUT, "more than %d variants and knob settings for %s", KZ_MAX_TRIALS,
                   variant->op);
}

/* Turns each trial from `first` on into one for each of the knob's values. */
static kz_status sweep_knob(const kz_variant *variant, int knob, const kz_query *query,
                            kz_trial_list *trials, int first) {
    kz_value_list list;
    KZ_TRY(kz_knob_values(query, variant, knob, &list));
    if (list.count == 0)
        return KZ_OK;
    int total = (trials->count - first) * list.count;
    if (first + total > KZ_MAX_TRIALS)
        return too_many(variant);
    kz_planned_trial *own = trials->items + first;
    for (int i = total - 1; i >= 0; i--) {
        own[i] = own[i / list.count];
        own[i].knobs[knob] = (int64_t)list.values[i % list.count];
        own[i].knobs_set |= 1U << knob;
    }
    trials->count = first + total;
    return KZ_OK;
}

static kz_status add_variant(const kz_query *query, const kz_variant *variant,
                             kz_planned_trial trial, kz_trial_list *trials) {
    int first = trials->count;
    if (first == KZ_MAX_TRIALS)
        return too_many(variant);
    kz_default_knobs(variant, trial.knobs);
    trials->items[trials->count++] = trial;
    for (int k = 0; k < kz_knob_count(variant); k++)
        KZ_TRY(sweep_knob(variant, k, query, trials, first));
    return KZ_OK;
}

bool kz_query_names(const kz_query *query, const kz_axis *axis) {
    for (int i = 0; i < query->axis_count; i++)
        if (strcmp(query->axes[i].name.text, axis->name) == 0)
            return true;
    return false;
}

static uint32_t spared_axes(const kz_query *query, const kz_op *op, const kz_registered *r) {
    uint32_t spared = 0;
    for (int a = 0; r->is_loaded && !r->variant->all_forms && a < kz_axis_count(op); a++)
        spared |= (uint32_t)!kz_query_names(query, kz_axis_at(op, a)) << a;
    return spared;
}

kz_status kz_select(const kz_registry *registry, const kz_query *query, const kz_op *op,
                    kz_trial_list *trials) {
    trials->count = 0;
    for (kz_role role = KZ_CPU; role <= KZ_MUTANT; role++)
        for (int e = query->first_variant; e < registry->variant_count; e++) {
            const kz_variant *variant = registry->variants[e].variant;
            match how = variant->role == role ? match_query(query, op, variant) : UNMATCHED;
            if (how == UNMATCHED)
                continue;
            kz_planned_trial trial = {.variant = e,
                                      .named = how == NAMED,
                                      .spared = spared_axes(query, op, &registry->variants[e])};
            KZ_TRY(add_variant(query, variant, trial, trials));
        }
    return KZ_OK;
}

kz_planned_trial kz_trial_of(const kz_result *result) {
    kz_planned_trial trial = {.knobs_set = result->knobs_set};
    memcpy(trial.knobs, result->knobs, sizeof trial.knobs);
    return trial;
}

void kz_append_knobs(const kz_variant *variant, const kz_planned_trial *trial, const char *prefix,
                     char *text, size_t size) {
    for (int k = 0; k < kz_knob_count(variant); k++)
        if (trial->knobs_set >> k & 1)
            kz_append(text, size, " %s%s=%" PRId64, prefix, variant->knobs[k].name,
                      trial->knobs[k]);
}

void kz_knobs_json(const kz_variant *variant, const kz_planned_trial *trial, char *json,
                   size_t size) {
    kz_member members[KZ_MAX_KNOBS];
    int count = 0;
    for (int k = 0; k < kz_knob_count(variant); k++)
        if (trial->knobs_set >> k & 1)
            members[count++] = (kz_member){kz_format("%s", variant->knobs[k].name),
                                           kz_format("%" PRId64, trial->knobs[k])};
    kz_object_json(members, count, json, size);
}
