#include "cases/plan.h"

#include "cases/boundaries.h"
#include "support/arrays.h"
#include "support/speller.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

const char *const kz_suite_names[] = {"edge", "quick", "full", "huge", NULL};

typedef struct {
    const kz_query *query;
    kz_case_plan *plan;
    kz_op_plan *current;
    void *seen; /* a search tree of the current op's cases */
    kz_case defaults;
    kz_value_list lists[KZ_MAX_AXES];
    uint32_t stated;
} planner;

static kz_status too_many(void) {
    return kz_fail(KZ_BAD_INPUT, "more than %d cases; give fewer values", KZ_MAX_CASES);
}

static int by_values(const void *a, const void *b) {
    return memcmp(a, b, sizeof(double[KZ_MAX_AXES]));
}

static kz_status add_case(void *closure, kz_planned_case planned) {
    planner *p = closure;
    const kz_case *c = &planned.c;
    kz_status fitted = p->query->fit ? p->query->fit(p->query->closure, &planned) : KZ_OK;
    if (fitted != KZ_OK)
        return fitted == KZ_UNSUPPORTED ? KZ_OK : fitted;
    if (tfind(c->values, &p->seen, by_values))
        return KZ_OK;
    if (p->plan->case_count == KZ_MAX_CASES)
        return too_many();
    kz_layout layout;
    kz_status status = kz_case_layout(c, &layout);
    if (status != KZ_OK)
        return p->query->lenient ? KZ_OK : status;
    kz_op_plan *op = p->current;
    KZ_TRY(kz_grow(&op->cases, op->case_count, sizeof *op->cases));
    void *key = malloc(sizeof c->values);
    if (!key || !tsearch(memcpy(key, c->values, sizeof c->values), &p->seen, by_values)) {
        free(key);
        return kz_out_of_memory();
    }
    op->cases[op->case_count++] = planned;
    p->plan->case_count++;
    return KZ_OK;
}

static kz_status add_boundaries(void *closure, kz_planned_case planned) {
    return kz_derive_boundaries(&planned, add_case, closure);
}

/* The last axis varies fastest. */
static kz_status add_product(planner *p, kz_case_taker add) {
    int axis_count = kz_axis_count(p->defaults.op);
    int64_t total = 1;
    for (int a = 0; a < axis_count; a++) {
        total *= p->lists[a].count;
        if (total > KZ_MAX_CASES)
            return too_many();
    }
    for (int64_t i = 0; i < total; i++) {
        kz_case c = p->defaults;
        int64_t rest = i;
        for (int a = axis_count - 1; a >= 0; a--) {
            c.values[a] = p->lists[a].values[rest % p->lists[a].count];
            rest /= p->lists[a].count;
        }
        KZ_TRY(add(p, (kz_planned_case){c, p->stated}));
    }
    return KZ_OK;
}

static kz_status set_axis(planner *p, int axis, const char *values) {
    p->stated |= 1U << axis;
    const kz_op *op = p->defaults.op;
    kz_status status = kz_parse_values(kz_axis_at(op, axis), values, &p->lists[axis]);
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%s (in %s)", kz_message(), op->name);
}

static kz_status set_row(planner *p, const char *row) {
    const kz_op *op = p->defaults.op;
    for (row += strspn(row, " "); *row; row += strspn(row, " ")) {
        char word[KZ_CASE_TEXT_SIZE] = "";
        size_t length = strcspn(row, " ");
        kz_append(word, sizeof word, "%.*s", (int)length, row);
        row += length;
        char *values = word;
        int axis = kz_axis_index(op, strsep(&values, "="));
        if (axis < 0 || !values)
            return kz_fail(KZ_BAD_INPUT, "a suite of %s sets '%s', which is no axis of it",
                           op->name, word);
        KZ_TRY(set_axis(p, axis, values));
    }
    return KZ_OK;
}

static kz_status add_rows(planner *p, const char *const *rows, kz_case_taker add) {
    const kz_op *op = p->defaults.op;
    for (; rows && *rows; rows++) {
        p->stated = 0;
        for (int a = 0; a < kz_axis_count(op); a++) {
            p->lists[a].values[0] = p->defaults.values[a];
            p->lists[a].count = 1;
        }
        KZ_TRY(set_row(p, *rows));
        for (int i = 0; i < p->query->axis_count; i++) {
            int axis = kz_axis_index(op, p->query->axes[i].name.text);
            if (axis >= 0)
                KZ_TRY(set_axis(p, axis, p->query->axes[i].values));
        }
        KZ_TRY(add_product(p, add));
    }
    return KZ_OK;
}

static kz_status add_suite(planner *p, kz_suite suite, kz_device_kind device) {
    static const char *const defaults_only[] = {"", NULL};
    const kz_suites *suites = &p->defaults.op->suites;
    const char *const *rows[] = {suites->edge ? suites->edge : defaults_only, suites->quick,
                                 suites->full, suites->huge, defaults_only};
    bool is_benchmark = suite == KZ_SUITE_QUICK || suite == KZ_SUITE_FULL;
    bool has_stand_in = is_benchmark && device == KZ_DEVICE_CPU && suites->cpu;
    if (suite == KZ_SUITE_FULL && !has_stand_in)
        KZ_TRY(add_rows(p, suites->quick, add_case));
    KZ_TRY(add_rows(p, has_stand_in ? suites->cpu : rows[suite], add_case));
    p->current->listed_count = p->current->case_count;
    return suite == KZ_SUITE_EDGE && p->current->listed_count > 0
               ? add_rows(p, defaults_only, add_boundaries)
               : KZ_OK;
}

static bool has_some_axis(const kz_op *op, const kz_query *query) {
    for (int i = 0; i < query->axis_count; i++)
        if (kz_axis_index(op, query->axes[i].name.text) >= 0)
            return true;
    return query->axis_count == 0;
}

static bool is_named(const kz_op *op, const kz_query *query) {
    size_t length = strlen(op->name);
    for (int i = 0; i < query->pattern_count; i++)
        if (strcspn(query->patterns[i], "/") == length &&
            kz_starts_with(query->patterns[i], op->name))
            return true;
    return false;
}

static bool takes(const kz_op *op, const kz_setting *setting) {
    kz_value_list list;
    int axis = kz_axis_index(op, setting->name.text);
    return axis >= 0 && kz_parse_values(kz_axis_at(op, axis), setting->values, &list) == KZ_OK;
}

/* Some values are outside its axis, but inside that of another selected op of its family. */
static bool is_meant_for_a_sibling(const kz_registry *registry, const kz_case_plan *plan,
                                   const kz_op *op, const kz_query *query) {
    for (int a = 0; a < query->axis_count && !is_named(op, query); a++) {
        const kz_setting *setting = &query->axes[a];
        if (kz_axis_index(op, setting->name.text) < 0 || takes(op, setting))
            continue;
        for (int i = 0; i < plan->op_count; i++) {
            const kz_op *other = registry->ops[plan->ops[i].op];
            if (strcmp(other->family, op->family) == 0 && takes(other, setting))
                return true;
        }
    }
    return false;
}

static kz_status check_axis(const kz_registry *registry, const kz_case_plan *plan,
                            const char *name) {
    kz_speller speller = {.typed = name};
    for (int i = 0; i < plan->op_count; i++) {
        const kz_op *op = registry->ops[plan->ops[i].op];
        if (kz_axis_index(op, name) >= 0)
            return KZ_OK;
        for (int a = 0; a < kz_axis_count(op); a++)
            kz_speller_offer(&speller, kz_axis_at(op, a)->name);
    }
    return kz_speller_fail(&speller, "axis");
}

static kz_status select_ops(const kz_registry *registry, const kz_query *query,
                            kz_case_plan *plan) {
    KZ_TRY(kz_check_query(registry, query));
    plan->ops = calloc((size_t)registry->op_count + 1, sizeof *plan->ops);
    if (!plan->ops)
        return kz_out_of_memory();
    for (int o = 0; o < registry->op_count; o++) {
        kz_op_plan *next = &plan->ops[plan->op_count];
        next->op = o;
        KZ_TRY(kz_select(registry, query, registry->ops[o], &next->trials));
        plan->op_count += next->trials.count > 0;
    }
    if (plan->op_count == 0 && query->exception_count > 0)
        return kz_fail(KZ_BAD_INPUT, "--except leaves nothing to run");
    for (int i = 0; i < query->axis_count; i++)
        KZ_TRY(check_axis(registry, plan, query->axes[i].name.text));
    return KZ_OK;
}

kz_status kz_plan_cases(const kz_registry *registry, const kz_query *query, kz_suite suite,
                        kz_device_kind device, uint64_t seed, kz_case_plan *plan) {
    *plan = (kz_case_plan){0};
    KZ_TRY(select_ops(registry, query, plan));
    planner *p = calloc(1, sizeof *p);
    if (!p)
        return kz_out_of_memory();
    p->query = query;
    p->plan = plan;
    kz_status status = KZ_OK;
    for (int i = 0; i < plan->op_count && status == KZ_OK; i++) {
        const kz_op *op = registry->ops[plan->ops[i].op];
        p->current = &plan->ops[i];
        p->seen = NULL;
        status = kz_default_case(op, seed, &p->defaults);
        if (status == KZ_OK && has_some_axis(op, query) &&
            !is_meant_for_a_sibling(registry, plan, op, query))
            status = add_suite(p, suite, device);
        tdestroy(p->seen, free);
    }
    free(p);
    return status;
}

void kz_restrict_plan(const kz_registry *registry, kz_device_kind device, kz_case_plan *plan) {
    int ops_kept = 0;
    for (int i = 0; i < plan->op_count; i++) {
        kz_op_plan *op = &plan->ops[i];
        int kept = 0;
        for (int v = 0; v < op->trials.count; v++) {
            kz_planned_trial trial = op->trials.items[v];
            if (trial.named || kz_runs_on(&registry->variants[trial.variant], device))
                op->trials.items[kept++] = trial;
        }
        op->trials.count = kept;
        if (kept > 0 && op->case_count > 0) {
            plan->ops[ops_kept++] = *op;
        } else {
            plan->case_count -= op->case_count;
            free(op->cases);
        }
    }
    plan->op_count = ops_kept;
}

void kz_free_case_plan(kz_case_plan *plan) {
    for (int i = 0; i < plan->op_count; i++)
        free(plan->ops[i].cases);
    free(plan->ops);
    *plan = (kz_case_plan){0};
}
