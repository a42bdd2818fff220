/* The two SwiGLU ops as the harness sees them. swiglu.h states the contract. */
#include "swiglu.h"

#include "bounds.h"
#include "inputs.h"

#include <kzoo/op.h>
#include <string.h>

/* ---- Axes and suites ---- */

static const char *const dtypes[] = {[KZ_F32] = "f32", [KZ_F16] = "f16", [KZ_BF16] = "bf16", NULL};
static const char *const value_kinds[] = {"typical", "hard", "extreme", NULL};

/* From the third on, each names a matrix. */
#define ODD "odd_"
static const char *const forward_layouts[] = {"split", "packed", ODD "a", ODD "b", ODD "c", NULL};
static const char *const backward_layouts[] = {"split",  "packed", ODD "a",  ODD "b",
                                               ODD "dc", ODD "da", ODD "db", NULL};

/* clang-format off */
#define SHARED_AXES(layouts) \
    {"rows", "1024", "tokens", .max = KZ_MAX_SIZE}, \
    {"cols", "14336", "the MLP's width", .max = KZ_MAX_SIZE}, \
    {"dtype", "bf16", "the storage type", .kind = KZ_CHOICE, .choices = dtypes}, \
    {"layout", "split", "packed: a and b are the halves of one matrix, as are da and db; " \
     "odd_X: only X has pad and stagger, and is no output in place", \
     .kind = KZ_CHOICE, .choices = (layouts)}, \
    {"pad", "0", "untouched elements at the end of each row", .max = KZ_MAX_SIZE}, \
    {"stagger", "0", \
     "gives each matrix a start and a stride of its own, this many elements apart", \
     .max = 1 << 20}, \
    {"values", "typical", "hard: wide ranges, edge values, infinities and NaN throughout; " \
     "extreme: the type's whole range", \
     .kind = KZ_CHOICE, .choices = value_kinds, .steers = "a b dc"}

#define EVERY_TYPE " dtype=f32,f16,bf16"
#define EDGE_CASES(more, each_odd) \
    "rows=0,3 cols=0,5 pad=0,2" more, \
    "rows=1,3 cols=1,7,8,9,33,255,256,257,1023,1025,4099" EVERY_TYPE, \
    "rows=5 cols=1,6,64,515,3420 layout=packed" EVERY_TYPE more, \
    "rows=9 cols=3420 layout=packed", \
    "rows=4 cols=130,1021 layout=split,packed pad=1,3,4 offset=0,1 dtype=f32,bf16" more, \
    "rows=1,6 cols=1030 stagger=1,2,4,8 dtype=f32,bf16" more, \
    "rows=3 cols=2048 offset=1,2,4,7,8,63 dtype=f32,f16", \
    "rows=3 cols=256 pad=1,8 layout=" each_odd more, \
    "rows=3 cols=256 pad=7 stagger=1 layout=" each_odd more, \
    "rows=3 cols=1032 values=hard" EVERY_TYPE more, \
    "rows=5 cols=1032,1027 values=extreme" EVERY_TYPE, \
    "rows=70001 cols=3 pad=0,1", \
    "rows=33 cols=4100 layout=split,packed values=hard" EVERY_TYPE more
/* clang-format on */

static const kz_axis forward_axes[] = {SHARED_AXES(forward_layouts), {0}};
static const kz_axis backward_axes[] = {
    {"inplace", "1", "1: da overwrites a, and db overwrites b", .max = 1},
    SHARED_AXES(backward_layouts),
    {0}};

static const char *const forward_edge[] = {EDGE_CASES("", "odd_a,odd_b,odd_c"), NULL};
static const char *const backward_edge[] = {
    EDGE_CASES(" inplace=0,1", "odd_a,odd_b,odd_dc,odd_da,odd_db"), NULL};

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

/* A packed matrix's offsets reach twice rows * cols. They pass 2^31 and 2^32 where that product,
 * from which a kernel may choose the width of its indices, does not. */
static const char *const huge[] = {"rows=80000 cols=36864",
                                   "rows=30000,60000 cols=36864 layout=packed", NULL};

static const char *const cpu[] = {"rows=1,16,128 cols=14336", "rows=512 cols=3420 layout=packed",
                                  "rows=128 cols=14336 dtype=f32,f16", NULL};

/* ---- Buffers ---- */

static kz_type type_of(const kz_case *c) {
    return (kz_type)kz_integer(c, "dtype");
}

/* The matrix that is laid out unlike all the others, or NULL. */
static const char *odd_matrix(const kz_case *c) {
    const char *const *layouts = c->op->axes == forward_axes ? forward_layouts : backward_layouts;
    const char *layout = layouts[kz_integer(c, "layout")];
    return strncmp(layout, ODD, strlen(ODD)) == 0 ? layout + strlen(ODD) : NULL;
}

static bool is_odd(const kz_case *c, const char *name) {
    return odd_matrix(c) && strcmp(odd_matrix(c), name) == 0;
}

/* Matrices in different places are staggered against each other. */
static kz_view matrix(const kz_case *c, const char *name, kz_access access, int place) {
    int64_t stagger = kz_integer(c, "stagger") * (odd_matrix(c) ? is_odd(c, name) : place);
    int64_t pad = !odd_matrix(c) || is_odd(c, name) ? kz_integer(c, "pad") : 0;
    return (kz_view){.name = name,
                     .type = type_of(c),
                     .shape = KZ_SHAPE(kz_integer(c, "rows"), kz_integer(c, "cols")),
                     .access = access,
                     .check = KZ_BOUNDED,
                     .row_stride = kz_integer(c, "cols") + pad + stagger,
                     .start = stagger};
}

/* `packed` makes two matrices the halves of one. */
static void pack(const kz_case *c, kz_view *left, kz_view *right) {
    if (kz_is(c, "layout", "packed")) {
        right->shares = left->name;
        right->start = left->start + kz_integer(c, "cols");
        right->row_stride = left->row_stride += kz_integer(c, "cols");
    }
}

static void overwrite(kz_view *output, const kz_view *input) {
    output->shares = input->name;
    output->start = input->start;
    output->row_stride = input->row_stride;
}

static void forward_layout(const kz_case *c, kz_layout *layout) {
    kz_view a = matrix(c, "a", KZ_IN, 0), b = matrix(c, "b", KZ_IN, 1);
    pack(c, &a, &b);
    kz_add_view(layout, a);
    kz_add_view(layout, b);
    kz_add_view(layout, matrix(c, "c", KZ_OUT, 2));
}

static void backward_layout(const kz_case *c, kz_layout *layout) {
    kz_view a = matrix(c, "a", KZ_IN, 0), b = matrix(c, "b", KZ_IN, 1);
    kz_view da = matrix(c, "da", KZ_OUT, 3), db = matrix(c, "db", KZ_OUT, 4);
    pack(c, &a, &b);
    pack(c, &da, &db);
    if (kz_integer(c, "inplace") && !is_odd(c, "da"))
        overwrite(&da, &a);
    if (kz_integer(c, "inplace") && !is_odd(c, "db"))
        overwrite(&db, &b);
    kz_add_view(layout, matrix(c, "dc", KZ_IN, 2));
    kz_add_view(layout, a);
    kz_add_view(layout, b);
    kz_add_view(layout, da);
    kz_add_view(layout, db);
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

KZ_OP(swiglu_fwd, .family = "swiglu", .summary = "c = silu(a) * b", .axes = forward_axes,
      .suites = {forward_edge, quick, full, huge, cpu}, .accepts_storage = true,
      .layout = forward_layout, .cost = forward_cost, .generate = kz_swiglu_generate,
      .admit = kz_swiglu_admit, .bind = forward_bind, .reference = kz_swiglu_expect_forward,
      .elementwise = true);

KZ_OP(swiglu_bwd, .family = "swiglu", .summary = "da and db from dc, a and b",
      .axes = backward_axes, .suites = {backward_edge, quick, full, huge, cpu},
      .accepts_storage = true, .layout = backward_layout, .cost = backward_cost,
      .generate = kz_swiglu_generate, .admit = kz_swiglu_admit, .bind = backward_bind,
      .reference = kz_swiglu_expect_backward, .elementwise = true);
