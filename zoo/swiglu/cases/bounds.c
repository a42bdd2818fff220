/* Each output is a function of the gate times the other inputs: c = silu(a) b, db = silu(a) dc and
 * da = slope(a) dc b. So is most of its bound. A 16-bit type has few enough gates to tabulate. */
#include "bounds.h"

#include "../cases.h"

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

/* `limit` is what the function tends to as `z` does to its infinity. */
static inline kz_bounded in_float32(kz_swiglu_term term, double z, double alpha, double limit) {
    if (isinf(z) && isnan(term.value))
        return (kz_bounded){limit, 16 * 0x1p-24 * limit, true};
    double size = at_most(fabs(z), 128), operations = alpha == 1 ? 16 + 2 * size : 18 + 3 * size;
    return (kz_bounded){term.value, operations * 0x1p-24 * term.magnitude, false};
}

/* D, the error of a rounded sigmoid. e^-a is q / s. */
static double sigmoid_error(double s, const rounding *r) {
    double u = r->unit, q = 1 - s;
    if (q * (1 + u) >= s * r->overflow)
        return s;
    return at_most(s * ((1 + u) / ((1 - u) * (1 - q * u)) - 1) + r->underflow, 4 * q);
}

/* The same for a sigmoid whose argument was rounded first. */
static double sigmoid_error_near(double z, const rounding *r) {
    double s = kz_swiglu_sigmoid(z), worst = sigmoid_error(s, r);
    for (int side = -1; side <= 1; side += 2) {
        double moved =
            kz_swiglu_sigmoid(z * (1 + side * r->unit) + side * copysign(r->underflow, z));
        worst = at_least(fabs(moved - s) + sigmoid_error(moved, r), worst);
    }
    return worst;
}

static void add_roundings(gate *g, double a, double alpha, const rounding *r) {
    double z = alpha * a, s = kz_swiglu_sigmoid(z), q = 1 - s;
    double d = alpha == 1 ? sigmoid_error(s, r) : sigmoid_error_near(z, r);
    double size = at_most(fabs(a), FLT_MAX), once = 1 + r->unit, thrice = once * once * once;
    double second = thrice * once * once * (alpha == 1 ? 1 : once);
    g->silu.error += size * ((s + d) * once - s);
    g->slope.error += ((s + d) * thrice - s) + alpha * size * ((s + d) * (q + d) * second - s * q);
}

/* `a` has been through its clamp. */
static inline gate gate_of(double a, double alpha, bool backward, const rounding *r) {
    double z = alpha * a;
    gate g = {0};
    if (backward) {
        kz_swiglu_gradient gradient = kz_swiglu_backward_reference(1 / alpha, z, alpha);
        g = (gate){in_float32(gradient.db, z, alpha, 0), in_float32(gradient.da, z, alpha, a > 0)};
    } else {
        g.silu = in_float32(kz_swiglu_forward_reference(z, 1 / alpha), z, alpha, 0);
    }
    if (r)
        add_roundings(&g, a, alpha, r);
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
            table->by_bits[bits] = gate_of(a, 1, true, r);
        }
        table->filled = true;
    }
}

/* For the plain form. NULL in f32, or if the case is too small to repay a table. */
static const gate *table_for(kz_type type, int64_t elements, const rounding *r) {
    static gate_table tables[2][2];
    if (type == KZ_F32 || elements < GATES)
        return NULL;
    gate_table *table = &tables[type == KZ_F16][r != NULL];
    if (!table->filled)
        fill_once(table, type, r);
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

static inline void round_once_more(kz_bounded *x, const rounding *r) {
    x->error += r->unit * (fabs(x->want) + x->error);
}

/* The gradient of an input that its clamp holds. A kernel may multiply by the mask. */
static inline kz_bounded masked(kz_bounded x) {
    return (kz_bounded){0, 0,
                        x.may_be_nan || x.may_be_infinite || !(fabs(x.want) + x.error < FLT_MAX)};
}

/* ---- A range of elements ---- */

enum { BATCH = 256 };

void kz_swiglu_widen(kz_type type, const void *data, int step, int64_t first, int64_t count,
                     double *values) {
    if (step == 1) {
        kz_widen(type, data, first, count, values);
        return;
    }
    double run[BATCH];
    for (int64_t done = 0; done < count; done += BATCH / step) {
        int64_t taken = kz_min(BATCH / step, count - done);
        kz_widen(type, data, (first + done) * step, (taken - 1) * step + 1, run);
        for (int64_t i = 0; i < taken; i++)
            values[done + i] = run[i * step];
    }
}

/* A case's operands, of which up to BATCH elements are loaded. */
typedef struct {
    kz_type type;
    kz_swiglu_halves halves;
    const void *gradient;
    kz_swiglu_form form;
    bool is_plain;
    double stretch;    /* of the terms for underflow, by alpha */
    rounding steps;    /* has float32's overflow, and no underflow, if `r` is NULL */
    const rounding *r; /* NULL if intermediates stay in float32 */
    const gate *table;

    const uint16_t *bits;
    double a[BATCH]; /* unset if the table is all that is needed */
    double b[BATCH];
    bool holds_a[BATCH], holds_b[BATCH]; /* whether the clamp did; unset in the plain form */
} operands;

static void open_operands(operands *o, const kz_case *c, const kz_buffers *inputs,
                          kz_precision precision) {
    swiglu_form form = swiglu_form_of((float)kz_real(c, "alpha"), (float)kz_real(c, "limit"),
                                      (int32_t)kz_integer(c, "plus_one"));
    o->type = kz_swiglu_type(c);
    o->halves = kz_swiglu_inputs(inputs);
    o->gradient = kz_data(inputs, "dc");
    o->form = (kz_swiglu_form){form.alpha, form.limit, form.shift};
    o->is_plain = swiglu_is_plain(form);
    o->stretch = form.alpha == 1 ? 1 : 2 * fmax(form.alpha, 1 / o->form.alpha);
    o->steps = rounding_of(o->type, precision);
    o->steps.underflow *= o->stretch;
    o->r = o->steps.unit > 0x1p-24 ? &o->steps : NULL;
    if (!o->r)
        o->steps = (rounding){0x1p-24, 0, kz_type_info_of(KZ_F32)->overflow};
    int64_t elements = kz_integer(c, "rows") * kz_integer(c, "cols");
    o->table = o->is_plain ? table_for(o->type, elements, o->r) : NULL;
}

/* Whether the bounds have more to them than E. */
static bool has_steps(const operands *o) {
    return o->r || !o->is_plain;
}

/* Leaves a' and b'. */
static void load_operands(operands *o, int64_t first, int64_t count) {
    int step = o->halves.step;
    o->bits = o->table ? (const uint16_t *)o->halves.first + first * step : NULL;
    if (o->r || !o->table)
        kz_swiglu_widen(o->type, o->halves.first, step, first, count, o->a);
    kz_swiglu_widen(o->type, o->halves.second, step, first, count, o->b);
    for (int64_t i = 0; !o->is_plain && i < count; i++) {
        o->holds_a[i] = o->a[i] > o->form.limit;
        o->holds_b[i] = fabs(o->b[i]) > o->form.limit;
        o->a[i] = kz_swiglu_gate(o->form, o->a[i]);
        o->b[i] = kz_swiglu_linear(o->form, o->b[i]);
    }
}

static inline gate gate_at(const operands *o, int64_t i, bool backward) {
    return o->table ? o->table[o->bits[i * o->halves.step]]
                    : gate_of(o->a[i], o->form.alpha, backward, o->r);
}

/* Takes in the rounding of b + 1, if there is one, and gives the most that b' can then be. */
static inline double round_linear(const operands *o, int64_t i, kz_bounded *x) {
    if (o->form.shift == 0)
        return o->b[i];
    if (o->r)
        round_once_more(x, o->r);
    return o->b[i] * (1 + o->steps.unit);
}

static void forward_batch(operands *o, int64_t first, int64_t count, kz_bounded *want) {
    load_operands(o, first, count);
    for (int64_t i = 0; i < count; i++)
        want[i] = times(gate_at(o, i, false).silu, o->b[i], o->stretch * (1 + fabs(o->b[i])));
    for (int64_t i = 0; has_steps(o) && i < count; i++)
        round_product(&want[i], o->a[i], round_linear(o, i, &want[i]), &o->steps);
}

static void backward_batch(operands *o, int64_t first, int64_t count, kz_bounded *da,
                           kz_bounded *db) {
    double dc[BATCH], most_alpha = fmax(o->form.alpha, 1);
    load_operands(o, first, count);
    kz_widen(o->type, o->gradient, first, count, dc);
    for (int64_t i = 0; i < count; i++) {
        gate at = gate_at(o, i, true);
        double gain = o->stretch * (1 + fabs(dc[i]));
        da[i] = times(at.slope, dc[i] * o->b[i], gain * (1 + fabs(o->b[i])));
        db[i] = times(at.silu, dc[i], gain);
    }
    for (int64_t i = 0; has_steps(o) && i < count; i++) {
        round_gradient(&da[i], dc[i], o->a[i] * most_alpha, round_linear(o, i, &da[i]), &o->steps);
        round_product(&db[i], o->a[i], dc[i], &o->steps);
    }
    for (int64_t i = 0; !o->is_plain && i < count; i++) {
        da[i] = o->holds_a[i] ? masked(da[i]) : da[i];
        db[i] = o->holds_b[i] ? masked(db[i]) : db[i];
    }
}

kz_status kz_swiglu_expect_forward(const kz_case *c, const kz_buffers *inputs,
                                   kz_expectation *expected) {
    operands o;
    open_operands(&o, c, inputs, expected->precision);
    kz_bounded *want = kz_data(&expected->want, "c");
    for (int64_t done = 0; done < expected->count; done += BATCH)
        forward_batch(&o, expected->first + done, kz_min(BATCH, expected->count - done),
                      want + done);
    return KZ_OK;
}

/* The range counts the elements of `dab`, and may part a pair at either end. */
static void expect_interleaved(operands *o, int64_t first, int64_t end, kz_bounded *want) {
    kz_bounded halves[2][BATCH];
    for (int64_t at = first; at < end;) {
        int64_t pair = at / 2, count = kz_min(BATCH, (end + 1) / 2 - pair);
        backward_batch(o, pair, count, halves[0], halves[1]);
        for (; at < kz_min(end, 2 * (pair + count)); at++)
            want[at - first] = halves[at % 2][at / 2 - pair];
    }
}

kz_status kz_swiglu_expect_backward(const kz_case *c, const kz_buffers *inputs,
                                    kz_expectation *expected) {
    operands o;
    open_operands(&o, c, inputs, expected->precision);
    int64_t first = expected->first, count = expected->count;
    if (o.halves.step == 2) {
        expect_interleaved(&o, first, first + count, kz_data(&expected->want, "dab"));
        return KZ_OK;
    }
    kz_bounded *da = kz_data(&expected->want, "da"), *db = kz_data(&expected->want, "db");
    for (int64_t done = 0; done < count; done += BATCH)
        backward_batch(&o, first + done, kz_min(BATCH, count - done), da + done, db + done);
    return KZ_OK;
}

/* An infinite b makes NaN of a silu that may have underflowed. */
static kz_bounded times_infinity(const operands *o, int64_t i) {
    kz_bounded silu = gate_at(o, i, false).silu;
    double slack = silu.error + 0x1p-118 * o->stretch + 128 * o->steps.underflow;
    return (kz_bounded){silu.want * o->b[i], 0, isfinite(silu.want) && fabs(silu.want) <= slack};
}

void kz_swiglu_expect_unquantised(const kz_case *c, const kz_buffers *inputs,
                                  kz_precision precision, int64_t first, int64_t count,
                                  kz_bounded *all) {
    operands o;
    open_operands(&o, c, inputs, precision);
    for (int64_t done = 0; done < count; done += BATCH) {
        kz_bounded *want = all + done;
        int64_t taken = kz_min(BATCH, count - done);
        forward_batch(&o, first + done, taken, want);
        for (int64_t i = 0; o.r && i < taken; i++) {
            round_once_more(&want[i], o.r);
            want[i].error += o.r->underflow;
            want[i].may_be_infinite |= fabs(want[i].want) + want[i].error >= o.r->overflow;
        }
        for (int64_t i = 0; i < taken; i++)
            if (isinf(o.b[i]))
                want[i] = times_infinity(&o, i);
    }
}
