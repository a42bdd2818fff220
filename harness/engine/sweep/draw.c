/* A random case is an edge case with some of its axes drawn afresh. The edge cases know which
 * values make sense together, and the new values lean to where kernels break. */
#include "sweep/draw.h"

#include "cases/adapter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t kz_case_hash(const kz_case *c) {
    char text[KZ_CASE_TEXT_SIZE] = "";
    kz_append(text, sizeof text, "%s ", c->op->name);
    kz_append_axes(c, UINT32_MAX, text, sizeof text);
    uint64_t hash = 0;
    for (int i = 0; text[i]; i++)
        hash += kz_digest_term((unsigned char)text[i], i, 0);
    return hash;
}

/* ---- Dice ---- */

typedef struct {
    uint64_t seed;
    const char *stream;
    int64_t rolls;
} dice;

/* 53 bits: as many as a seed or a double has. */
static uint64_t roll(dice *d) {
    uint32_t words[2];
    kz_random_words(d->seed, d->stream, 2 * d->rolls++, 2, words);
    return ((uint64_t)words[0] << 32 | words[1]) >> 11;
}

static int64_t below(dice *d, int64_t limit) {
    return (int64_t)(roll(d) % (uint64_t)limit);
}

/* Stray reads are mostly past the end. But there the size fixes the alignment, not `offset`. */
kz_placement kz_draw_fence(const kz_case *c) {
    dice d = {c->seed ^ kz_case_hash(c), "fence"};
    return kz_integer(c, "offset") == 0 && below(&d, 4) > 0 ? KZ_FENCED_END : KZ_FENCED_START;
}

/* ---- Values ---- */

static int64_t next_prime(int64_t number) {
    for (number = kz_max(number, 2);; number++) {
        int64_t factor = 2;
        while (factor * factor <= number && number % factor != 0)
            factor++;
        if (factor * factor > number)
            return number;
    }
}

/* `familiar` is a value of this axis in some edge case. */
static double draw_integer(dice *d, const kz_axis *axis, double familiar) {
    enum { FEW = 8, WARP = 32, SIZE_BITS = 22, ALL_BITS = 53 };
    if (axis->max - axis->min < FEW)
        return axis->min + (double)below(d, (int64_t)(axis->max - axis->min) + 1);
    int64_t nudge = below(d, 3) - 1;
    int64_t power = INT64_C(1) << below(d, 1 + below(d, SIZE_BITS));
    int64_t any = power + below(d, power);
    switch (below(d, 10)) {
    case 0:
        return below(d, 2) ? axis->min + (double)below(d, 2) : axis->max - (double)below(d, 2);
    case 1:
        return (double)((INT64_C(1) << below(d, ALL_BITS)) + nudge);
    case 2:
        return familiar + (double)nudge;
    case 3:
    case 4:
        return (double)(power + nudge);
    case 5:
        return (double)(kz_divide_up(any, WARP) * WARP + nudge);
    case 6:
        return (double)next_prime(any);
    case 7:
        return axis->min + (double)below(d, WARP + FEW);
    default:
        return (double)any;
    }
}

/* Three figures, so that the command which repeats the case is short, and exact. */
static double draw_real(dice *d, const kz_axis *axis, double familiar) {
    int64_t figures = 100 + below(d, 900);
    switch (below(d, 4)) {
    case 0:
        return below(d, 2) ? axis->min : axis->max;
    case 1:
        return familiar;
    default:
        return strtod(kz_format("%s%de%d", axis->min < 0 && below(d, 2) ? "-" : "", (int)figures,
                                (int)(below(d, 25) - 14))
                          .text,
                      NULL);
    }
}

static double draw_value(dice *d, const kz_axis *axis, double familiar) {
    if (axis->kind == KZ_CHOICE) {
        int count = 1;
        while (axis->choices[count])
            count++;
        return (double)below(d, count);
    }
    if (axis->may_be_auto && below(d, 4) == 0)
        return KZ_AUTO;
    for (int attempt = 0; attempt < 16; attempt++) {
        double value = (axis->kind == KZ_REAL ? draw_real : draw_integer)(d, axis, familiar);
        if (value >= axis->min && value <= axis->max)
            return value;
    }
    return familiar;
}

/* ---- Cases ---- */

static const kz_case *some_edge_case(dice *d, const kz_op_plan *edge) {
    return &edge->cases[below(d, edge->listed_count)].c;
}

/* A case that every trial would skip shows nothing. */
static void drop_optional_values(const kz_trial_list *trials, kz_case *c) {
    uint32_t unwanted = kz_optional_axes(c);
    for (int t = 0; t < trials->count; t++)
        unwanted &= trials->items[t].spared;
    kz_case plain;
    kz_default_case(c->op, 0, &plain);
    for (int a = 0; a < kz_axis_count(c->op); a++)
        if (unwanted >> a & 1)
            c->values[a] = plain.values[a];
}

/* The edge cases hold every value that the query gives, so a pinned axis takes one of theirs. */
static kz_case vary(dice *d, const kz_query *query, const kz_op_plan *edge) {
    kz_case c = *some_edge_case(d, edge);
    int count = kz_axis_count(c.op);
    for (int a = 0; a < count; a++) {
        const kz_axis *axis = kz_axis_at(c.op, a);
        double familiar = some_edge_case(d, edge)->values[a];
        bool is_offset = a == count - 1;
        if (kz_query_names(query, axis))
            c.values[a] = familiar;
        else if (is_offset)
            c.values[a] = below(d, 2) ? 0 : (double)(1 + below(d, 1 + below(d, 32)));
        else if (below(d, 3) > 0)
            c.values[a] = below(d, 4) ? draw_value(d, axis, familiar) : familiar;
    }
    drop_optional_values(&edge->trials, &c);
    return c;
}

/* Tells at once, where weighing the whole case may mean running a reference. */
static bool has_heavier_inputs(const kz_case *c, double limit) {
    kz_op_adapter adapter = kz_adapter_of(c->op);
    if (adapter.input_layout == c->op->layout)
        return false;
    kz_layout layout = {0};
    adapter.input_layout(c, &layout);
    return layout.status != KZ_OK || (double)kz_dense_bytes(&layout, KZ_IN) > limit;
}

/* Most cases are small, since many small ones find more than a few large ones. */
static kz_case draw_case(dice *d, const kz_query *query, const kz_op_plan *edge) {
    enum { ATTEMPTS = 200 };
    int64_t chance = below(d, 100);
    double limit = chance < 80 ? 0x1p19 : chance < 97 ? 0x1p22 : 0x1p25;
    kz_case lightest = *some_edge_case(d, edge);
    double least = kz_case_weight(&lightest);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        kz_case c = vary(d, query, edge);
        if (has_heavier_inputs(&c, fmax(limit, least)))
            continue;
        double weight = kz_case_weight(&c);
        /* An empty case passes any limit, and shows little. */
        if (weight <= limit && (c.op->cost(&c).bytes > 0 || below(d, 8) == 0))
            return c;
        if (weight < least) {
            lightest = c;
            least = weight;
        }
    }
    return lightest;
}

static void draw_knobs(dice *d, const kz_variant *variant, kz_planned_trial *trial) {
    for (int k = 0; k < kz_knob_count(variant); k++) {
        const kz_knob *knob = &variant->knobs[k];
        if (trial->knobs_set >> k & 1 || below(d, 4) > 0)
            continue;
        double step = (double)kz_max(knob->step, 1);
        kz_axis steps = {.min = ceil((double)knob->min / step),
                         .max = floor((double)knob->max / step)};
        trial->knobs[k] =
            (int64_t)(draw_value(d, &steps, floor((double)knob->initial / step)) * step);
        trial->knobs_set |= 1U << k;
    }
}

void kz_draw_job(const kz_registry *registry, const kz_query *query, const kz_op_plan *edge,
                 uint64_t seed, int64_t index, kz_job *job) {
    uint64_t own_seed = roll(&(dice){seed, registry->ops[edge->op]->name, index});
    kz_case c = draw_case(&(dice){own_seed, "axes"}, query, edge);
    c.seed = own_seed;
    kz_make_job(edge, &c, job);
    for (int i = 0; i < job->trials.count; i++) {
        kz_planned_trial *trial = &job->trials.items[i];
        const kz_variant *variant = registry->variants[trial->variant].variant;
        draw_knobs(&(dice){own_seed, variant->name}, variant, trial);
    }
}
