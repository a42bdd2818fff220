/* Each output is a function of the gate times the other inputs: c = silu(a) b, db = silu(a) dc and
 * da = slope(a) dc b. So is most of its bound. A 16-bit type has few enough gates to tabulate. */
#include "bounds.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <swiglu_reference.h>

/* A type that intermediates are rounded to. */
typedef struct {
    double unit;      /* u: the largest relative error of a rounding */
    double underflow; /* t: half the least subnormal */
    double overflow;  /* the least magnitude that rounds to infinity */
} rounding;

static rounding rounding_of(kz_type type, kz_precision precision) {
    const kz_type_info *stored = kz_type_info_of(type);
    double unit = kz_roundoffs_of(precision, type).intermediates;
    return (rounding){unit, unit * stored->smallest_normal, stored->overflow};
}

/* Unlike fmin and fmax, these compile to one instruction. Both give `limit` for a NaN. */
static inline double at_most(double x, double limit) {
    return x < limit ? x : limit;
}

static inline double at_least(double x, double limit) {
    return x > limit ? x : limit;
}

/* ---- The gate's part ---- */

typedef struct {
    kz_bounded silu, slope;
} gate;

/* `limit` is what the function tends to as `a` does to its infinity. */
static inline kz_bounded in_float32(kz_swiglu_term term, double a, double limit) {
    if (isinf(a) && isnan(term.value))
        return (kz_bounded){limit, 16 * 0x1p-24 * limit, true};
    double operations = 16 + 2 * at_most(fabs(a), 128);
    return (kz_bounded){term.value, operations * 0x1p-24 * term.magnitude, false};
}

/* D, the error of a rounded sigmoid. e^-a is q / s. */
static double sigmoid_error(double s, const rounding *r) {
    double u = r->unit, q = 1 - s;
    if (q * (1 + u) >= s * r->overflow)
        return s;
    return at_most(s * ((1 + u) / ((1 - u) * (1 - q * u)) - 1) + r->underflow, 4 * q);
}

static void add_roundings(gate *g, double a, const rounding *r) {
    double s = kz_swiglu_sigmoid(a), q = 1 - s, d = sigmoid_error(s, r);
    double size = at_most(fabs(a), FLT_MAX), once = 1 + r->unit, thrice = once * once * once;
    g->silu.error += size * ((s + d) * once - s);
    g->slope.error +=
        ((s + d) * thrice - s) + size * ((s + d) * (q + d) * thrice * once * once - s * q);
}

static inline gate gate_of(double a, bool backward, const rounding *r) {
    gate g = {0};
    if (backward) {
        kz_swiglu_gradient gradient = kz_swiglu_backward_reference(1, a, 1);
        g = (gate){in_float32(gradient.db, a, 0), in_float32(gradient.da, a, a > 0)};
    } else {
        g.silu = in_float32(kz_swiglu_forward_reference(a, 1), a, 0);
    }
    if (r)
        add_roundings(&g, a, r);
    return g;
}

enum { GATES = 1 << 16 };

typedef struct {
    atomic_bool filled;
    gate by_bits[GATES];
} gate_table;

static void fill_once(gate_table *table, kz_type type, const rounding *r) {
#pragma omp critical(swiglu_gates)
    if (!table->filled) {
        for (int bits = 0; bits < GATES; bits++) {
            double a;
            kz_widen(type, &(uint16_t){(uint16_t)bits}, 0, 1, &a);
            table->by_bits[bits] = gate_of(a, true, r);
        }
        table->filled = true;
    }
}

/* NULL in f32, or if the case is too small to repay a table. */
static const gate *table_for(const kz_view *a, const rounding *r) {
    static gate_table tables[2][2];
    if (a->type == KZ_F32 || a->count < GATES)
        return NULL;
    gate_table *table = &tables[a->type == KZ_F16][r != NULL];
    if (!table->filled)
        fill_once(table, a->type, r);
    return table->by_bits;
}

/* ---- An element ---- */

/* `gain` is G. */
static inline kz_bounded times(kz_bounded f, double factor, double gain) {
    if (factor == 0 && isinf(f.want))
        return (kz_bounded){0, 0x1p-118 * gain, true};
    return (kz_bounded){f.want * factor, f.error * fabs(factor) + 0x1p-118 * gain, f.may_be_nan};
}

/* 1 + a (1 - s) is at most 1.279. */
double kz_swiglu_reach(double dc, double a, double b) {
    return at_least(fabs(dc), 1) * at_least(fabs(b), 1) * at_least(fabs(a), a > 0 ? 1.28 : 1);
}

/* c, or db: `factor` is b or dc. */
static inline void round_product(kz_bounded *x, double a, double factor, const rounding *r) {
    x->error += r->underflow * (1 + fabs(factor) + at_most(fabs(a), 128));
    if (isfinite(a) && fabs(a * factor) >= r->overflow) {
        x->may_be_nan = x->error >= fabs(x->want); /* s may be 0 */
        x->may_be_infinite = true;
    }
}

static inline void round_gradient(kz_bounded *da, double dc, double a, double b,
                                  const rounding *r) {
    da->error += 6 * r->underflow * (1 + fabs(dc)) * (1 + fabs(b)) * (1 + at_most(fabs(a), 128));
    /* Seven roundings can come before the last, and they raise a product by less than 8 u. */
    if (kz_swiglu_reach(dc, isinf(a) ? 1 : a, b) * (1 + 8 * r->unit) >= r->overflow)
        da->may_be_nan = da->may_be_infinite = true;
}

/* ---- A range of elements ---- */

enum { BATCH = 256 };

/* The gates of up to BATCH elements. */
typedef struct {
    rounding rounded;
    const rounding *r; /* NULL if intermediates stay in float32 */
    const gate *table;
    const uint16_t *bits;
    double a[BATCH]; /* unset if the table is all that is needed */
} gates;

static void load_gates(gates *g, const kz_buffers *inputs, kz_precision precision, int64_t first,
                       int64_t count) {
    const kz_view *view = kz_view_of(inputs, "a");
    const void *a = kz_data(inputs, "a");
    g->rounded = rounding_of(view->type, precision);
    g->r = g->rounded.unit > 0x1p-24 ? &g->rounded : NULL;
    g->table = table_for(view, g->r);
    g->bits = g->table ? (const uint16_t *)a + first : NULL;
    if (g->r || !g->table)
        kz_widen(view->type, a, first, count, g->a);
}

kz_status kz_swiglu_expect_forward(const kz_case *c, const kz_buffers *inputs,
                                   kz_expectation *expected) {
    kz_type type = (kz_type)kz_integer(c, "dtype");
    gates g;
    double b[BATCH];
    for (int64_t done = 0; done < expected->count; done += BATCH) {
        int64_t count = kz_min(BATCH, expected->count - done), first = expected->first + done;
        kz_bounded *want = (kz_bounded *)kz_data(&expected->want, "c") + done;
        load_gates(&g, inputs, expected->precision, first, count);
        kz_widen(type, kz_data(inputs, "b"), first, count, b);
        for (int64_t i = 0; i < count; i++) {
            kz_bounded silu = g.table ? g.table[g.bits[i]].silu : gate_of(g.a[i], false, g.r).silu;
            want[i] = times(silu, b[i], 1 + fabs(b[i]));
        }
        for (int64_t i = 0; g.r && i < count; i++)
            round_product(&want[i], g.a[i], b[i], g.r);
    }
    return KZ_OK;
}

kz_status kz_swiglu_expect_backward(const kz_case *c, const kz_buffers *inputs,
                                    kz_expectation *expected) {
    kz_type type = (kz_type)kz_integer(c, "dtype");
    gates g;
    double dc[BATCH], b[BATCH];
    for (int64_t done = 0; done < expected->count; done += BATCH) {
        int64_t count = kz_min(BATCH, expected->count - done), first = expected->first + done;
        kz_bounded *da = (kz_bounded *)kz_data(&expected->want, "da") + done;
        kz_bounded *db = (kz_bounded *)kz_data(&expected->want, "db") + done;
        load_gates(&g, inputs, expected->precision, first, count);
        kz_widen(type, kz_data(inputs, "dc"), first, count, dc);
        kz_widen(type, kz_data(inputs, "b"), first, count, b);
        for (int64_t i = 0; i < count; i++) {
            gate at = g.table ? g.table[g.bits[i]] : gate_of(g.a[i], true, g.r);
            double gain = 1 + fabs(dc[i]);
            da[i] = times(at.slope, dc[i] * b[i], gain * (1 + fabs(b[i])));
            db[i] = times(at.silu, dc[i], gain);
        }
        for (int64_t i = 0; g.r && i < count; i++) {
            round_gradient(&da[i], dc[i], g.a[i], b[i], g.r);
            round_product(&db[i], g.a[i], dc[i], g.r);
        }
    }
    return KZ_OK;
}
