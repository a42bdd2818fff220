/* The two SwiGLU ops as the harness sees them. swiglu.h states the contract. */
#include "swiglu.h"

#include <float.h>
#include <inttypes.h>
#include <kzoo/float16.h>
#include <kzoo/op.h>
#include <math.h>
#include <swiglu_reference.h>

/* ---- Axes and suites ---- */

static const char *const dtypes[] = {[KZ_F32] = "f32", [KZ_F16] = "f16", [KZ_BF16] = "bf16", NULL};
static const char *const layouts[] = {"split", "packed", NULL};
static const char *const value_kinds[] = {"typical", "hard", NULL};

/* The forward pass has all but the first. */
static const kz_axis axes[] = {
    {"inplace", "1", "1: da overwrites a, and db overwrites b", .max = 1},
    {"rows", "1024", "tokens", .max = KZ_MAX_SIZE},
    {"cols", "14336", "the MLP's width", .max = KZ_MAX_SIZE},
    {"dtype", "bf16", "the storage type", .kind = KZ_CHOICE, .choices = dtypes},
    {"layout", "split", "packed: a and b are the halves of one matrix, as are da and db",
     .kind = KZ_CHOICE, .choices = layouts},
    {"pad", "0", "untouched elements at the end of each row", .max = KZ_MAX_SIZE},
    {"stagger", "0", "gives each matrix a start and a stride of its own, this many elements apart",
     .max = 1 << 20},
    {"values", "typical", "hard: wide ranges, edge values, infinities and NaN throughout",
     .kind = KZ_CHOICE, .choices = value_kinds, .steers = "a b dc"},
    {0}};

/* clang-format off */
#define EVERY_TYPE " dtype=f32,f16,bf16"
#define EDGE_CASES(more) \
    "rows=0,3 cols=0,5 pad=0,2" more, \
    "rows=1,3 cols=1,7,8,9,33,255,256,257,1023,1025,4099" EVERY_TYPE, \
    "rows=5 cols=1,6,64,515,3420 layout=packed" EVERY_TYPE more, \
    "rows=4 cols=130,1021 layout=split,packed pad=1,3,4 offset=0,1 dtype=f32,bf16" more, \
    "rows=1,6 cols=1030 stagger=1,2,4,8 dtype=f32,bf16" more, \
    "rows=3 cols=2048 offset=1,2,4,7,8,63 dtype=f32,f16", \
    "rows=70001 cols=3 pad=0,1", \
    "rows=3 cols=1032 values=hard" EVERY_TYPE more, \
    "rows=33 cols=4100 layout=split,packed values=hard" EVERY_TYPE more
/* clang-format on */

static const char *const forward_edge[] = {EDGE_CASES(""), NULL};
static const char *const backward_edge[] = {EDGE_CASES(" inplace=0,1"), NULL};

static const char *const quick[] = {"rows=16,128,1024,8192 cols=14336",
                                    "rows=8192 cols=11008",
                                    "rows=4096 cols=28672",
                                    "rows=65536 cols=768",
                                    "rows=16384 cols=3420 layout=packed",
                                    "rows=8192 cols=14336 dtype=f32,f16",
                                    NULL};

static const char *const full[] = {"rows=1,8,64,2048,16384 cols=11008,14336,18944,28672,29568",
                                   "rows=1,64,2048,16384,65536 cols=768,1408",
                                   "rows=64,2048,16384 cols=3420 layout=split,packed",
                                   "rows=1,64,8192 cols=14336 layout=packed", NULL};

static const char *const huge[] = {"rows=80000 cols=36864", NULL};

static const char *const cpu[] = {"rows=1,16,128 cols=14336", "rows=512 cols=3420 layout=packed",
                                  "rows=128 cols=14336 dtype=f32,f16", NULL};

/* ---- Buffers ---- */

static kz_type type_of(const kz_case *c) {
    return (kz_type)kz_integer(c, "dtype");
}

/* Matrices in different places are staggered against each other. */
static kz_view matrix(const kz_case *c, const char *name, kz_access access, int place) {
    int64_t stagger = place * kz_integer(c, "stagger");
    return (kz_view){.name = name,
                     .type = type_of(c),
                     .shape = KZ_SHAPE(kz_integer(c, "rows"), kz_integer(c, "cols")),
                     .access = access,
                     .check = KZ_BOUNDED,
                     .row_stride = kz_integer(c, "cols") + kz_integer(c, "pad") + stagger,
                     .start = stagger};
}

/* Adds two matrices, which `packed` makes the halves of one. They may lie over `a` and `b`. */
static void add_pair(const kz_case *c, kz_layout *layout, kz_view left, kz_view right,
                     bool in_place) {
    if (kz_is(c, "layout", "packed")) {
        right.shares = left.name;
        right.start = left.start + kz_integer(c, "cols");
        right.row_stride = left.row_stride += kz_integer(c, "cols");
    }
    if (in_place) {
        left.shares = "a";
        right.shares = "b";
    }
    kz_add_view(layout, left);
    kz_add_view(layout, right);
}

static void forward_layout(const kz_case *c, kz_layout *layout) {
    add_pair(c, layout, matrix(c, "a", KZ_IN, 0), matrix(c, "b", KZ_IN, 1), false);
    kz_add_view(layout, matrix(c, "c", KZ_OUT, 2));
}

static void backward_layout(const kz_case *c, kz_layout *layout) {
    bool in_place = kz_integer(c, "inplace") == 1;
    int place = in_place ? 0 : 3;
    kz_add_view(layout, matrix(c, "dc", KZ_IN, 2));
    add_pair(c, layout, matrix(c, "a", KZ_IN, 0), matrix(c, "b", KZ_IN, 1), false);
    add_pair(c, layout, matrix(c, "da", KZ_OUT, place), matrix(c, "db", KZ_OUT, place + 1),
             in_place);
}

static void forward_bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_swiglu_fwd_args *)args =
        (kz_swiglu_fwd_args){.size = sizeof(kz_swiglu_fwd_args),
                             .type = type_of(c),
                             .rows = kz_integer(c, "rows"),
                             .cols = kz_integer(c, "cols"),
                             .a = kz_data(device, "a"),
                             .b = kz_data(device, "b"),
                             .c = kz_data(device, "c"),
                             .a_stride = kz_view_of(device, "a")->row_stride,
                             .b_stride = kz_view_of(device, "b")->row_stride,
                             .c_stride = kz_view_of(device, "c")->row_stride};
}

static void backward_bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_swiglu_bwd_args *)args =
        (kz_swiglu_bwd_args){.size = sizeof(kz_swiglu_bwd_args),
                             .type = type_of(c),
                             .rows = kz_integer(c, "rows"),
                             .cols = kz_integer(c, "cols"),
                             .dc = kz_data(device, "dc"),
                             .a = kz_data(device, "a"),
                             .b = kz_data(device, "b"),
                             .da = kz_data(device, "da"),
                             .db = kz_data(device, "db"),
                             .dc_stride = kz_view_of(device, "dc")->row_stride,
                             .a_stride = kz_view_of(device, "a")->row_stride,
                             .b_stride = kz_view_of(device, "b")->row_stride,
                             .da_stride = kz_view_of(device, "da")->row_stride,
                             .db_stride = kz_view_of(device, "db")->row_stride};
}

/* Each matrix is moved once. The exponential and the division count as one operation each. */
static kz_cost cost_of(const kz_case *c, int matrices, int operations) {
    int64_t elements = kz_integer(c, "rows") * kz_integer(c, "cols");
    return (kz_cost){.bytes = elements * matrices * kz_type_size(type_of(c)),
                     .flops = elements * operations};
}

static kz_cost forward_cost(const kz_case *c) {
    return cost_of(c, 3, 5);
}

static kz_cost backward_cost(const kz_case *c) {
    return cost_of(c, 5, 11);
}

/* ---- Inputs ---- */

/* Any sign and mantissa, from 2^-32 to 2^32 or from 2^-1 to 2^7, where the sigmoid saturates; or
 * an edge value. A product of three stays within float32, so the order of factors is free. */
static float hard_finite(uint32_t bits) {
    static const float edges[16] = {0,     0x1p-149F, 0x1p-133F, 0x1p-126F, 0x1p-24F, 1,
                                    1.25F, 1.278465F, 16.6F,     20,        87,       88.5F,
                                    89,    100,       104,       65504};
    uint32_t sign_and_mantissa = bits & 0x807FFFFF, choice = (bits >> 23) & 63;
    switch ((bits >> 29) & 3) {
    case 0:
        return copysignf(edges[choice & 15], kz_bits_float(bits));
    case 1:
        return kz_bits_float(sign_and_mantissa | (95 + choice) << 23);
    default:
        return kz_bits_float(sign_and_mantissa | (126 + (choice & 7)) << 23);
    }
}

/* Spreads the choices that a draw has already made over all 32 bits again. */
static uint32_t stir(uint32_t bits) {
    return (bits ^ bits >> 15) * 0x9E3779B1U;
}

/* Activations as a model has them. One in 1024 is hard: enough to be checked, too few for a slow
 * path to colour the time. */
static float typical(uint32_t bits) {
    return stir(bits) >> 22 == 0 ? hard_finite(bits) : 2 * kz_bell(bits);
}

static float hard(uint32_t bits) {
    return stir(bits) >> 25 == 0 ? NAN : hard_finite(bits);
}

/* Only `a` is ever infinite: an infinite b or dc would make the bound infinite too. */
static float hard_gate(uint32_t bits) {
    return stir(bits) >> 25 == 1 ? copysignf(INFINITY, kz_bits_float(bits)) : hard(bits);
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    bool is_hard = kz_is(c, "values", "hard");
    kz_fill(inputs, "a", c->seed, is_hard ? hard_gate : typical);
    kz_fill(inputs, "b", c->seed, is_hard ? hard : typical);
    if (kz_view_of(inputs, "dc"))
        kz_fill(inputs, "dc", c->seed, is_hard ? hard : typical);
    return KZ_OK;
}

enum { BATCH = 256 };

/* The generator stays where the bound holds, so only a user's data need be looked at. */
static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    int64_t cols = kz_integer(c, "cols"),
            total = inputs->supplied ? kz_view_of(inputs, "b")->count : 0;
    const void *gradient = kz_data(inputs, "dc");
    double b[BATCH], dc[BATCH] = {0};
    for (int64_t first = 0; first < total; first += BATCH) {
        int64_t count = kz_min(BATCH, total - first);
        kz_widen(type_of(c), kz_data(inputs, "b"), first, count, b);
        if (gradient)
            kz_widen(type_of(c), gradient, first, count, dc);
        for (int64_t i = 0; i < count; i++) {
            const char *what = isinf(b[i]) ? "b" : isinf(dc[i]) ? "dc" : "(dc b)";
            if (isinf(b[i]) || isinf(dc[i]) || fabs(dc[i] * b[i]) > FLT_MAX)
                return kz_fail(KZ_BAD_INPUT,
                               "%s[%" PRId64 ", %" PRId64
                               "] is infinite in float32, which leaves no error bound",
                               what, (first + i) / cols, (first + i) % cols);
        }
    }
    return KZ_OK;
}

/* ---- Reference and bound ---- */

/* `limit` is what the output tends to as `a` does to its infinity. */
static inline kz_bounded bounded(kz_swiglu_term term, double a, double gain, double limit) {
    if (isinf(a) && isnan(term.value))
        return (kz_bounded){limit, 16 * 0x1p-24 * fabs(limit) + 0x1p-118 * gain, true};
    double operations = 16 + 2 * (fabs(a) < 128 ? fabs(a) : 128);
    return (kz_bounded){term.value, operations * 0x1p-24 * term.magnitude + 0x1p-118 * gain, false};
}

static kz_status forward_reference(const kz_case *c, const kz_buffers *inputs,
                                   kz_expectation *expected) {
    kz_bounded *want = kz_data(&expected->want, "c");
    double a[BATCH], b[BATCH];
    for (int64_t done = 0; done < expected->count; done += BATCH) {
        int64_t count = kz_min(BATCH, expected->count - done), first = expected->first + done;
        kz_widen(type_of(c), kz_data(inputs, "a"), first, count, a);
        kz_widen(type_of(c), kz_data(inputs, "b"), first, count, b);
        for (int64_t i = 0; i < count; i++)
            want[done + i] =
                bounded(kz_swiglu_forward_reference(a[i], b[i]), a[i], 1 + fabs(b[i]), 0 * b[i]);
    }
    return KZ_OK;
}

static kz_status backward_reference(const kz_case *c, const kz_buffers *inputs,
                                    kz_expectation *expected) {
    kz_bounded *da = kz_data(&expected->want, "da"), *db = kz_data(&expected->want, "db");
    double dc[BATCH], a[BATCH], b[BATCH];
    for (int64_t done = 0; done < expected->count; done += BATCH) {
        int64_t count = kz_min(BATCH, expected->count - done), first = expected->first + done;
        kz_widen(type_of(c), kz_data(inputs, "dc"), first, count, dc);
        kz_widen(type_of(c), kz_data(inputs, "a"), first, count, a);
        kz_widen(type_of(c), kz_data(inputs, "b"), first, count, b);
        for (int64_t i = 0; i < count; i++) {
            kz_swiglu_gradient gradient = kz_swiglu_backward_reference(dc[i], a[i], b[i]);
            double gain = 1 + fabs(dc[i]);
            da[done + i] =
                bounded(gradient.da, a[i], gain * (1 + fabs(b[i])), dc[i] * b[i] * (a[i] > 0));
            db[done + i] = bounded(gradient.db, a[i], gain, 0 * dc[i]);
        }
    }
    return KZ_OK;
}

KZ_OP(swiglu_fwd, .family = "swiglu", .summary = "c = silu(a) * b", .axes = axes + 1,
      .suites = {forward_edge, quick, full, huge, cpu}, .layout = forward_layout,
      .cost = forward_cost, .generate = generate, .admit = admit, .bind = forward_bind,
      .reference = forward_reference, .elementwise = true);

KZ_OP(swiglu_bwd, .family = "swiglu", .summary = "da and db from dc, a and b", .axes = axes,
      .suites = {backward_edge, quick, full, huge, cpu}, .layout = backward_layout,
      .cost = backward_cost, .generate = generate, .admit = admit, .bind = backward_bind,
      .reference = backward_reference, .elementwise = true);
