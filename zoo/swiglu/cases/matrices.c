/* The choices, suites and matrices that the ops have. */
#include "../cases.h"

#include <string.h>

const char *const kz_swiglu_dtypes[] = {
    [KZ_F32] = "f32", [KZ_F16] = "f16", [KZ_BF16] = "bf16", NULL};
const char *const kz_swiglu_value_kinds[] = {"typical", "hard", "extreme", NULL};

const char *const kz_swiglu_quick[] = {"rows=16,128,1024,8192 cols=14336",
                                       "rows=8192 cols=11008",
                                       "rows=4096 cols=28672",
                                       "rows=65536 cols=768",
                                       "rows=16384 cols=3420 layout=packed",
                                       "rows=8192 cols=14336 dtype=f32,f16",
                                       NULL};

const char *const kz_swiglu_full[] = {"rows=1,8,64,2048,16384 cols=11008,14336,18944,28672,29568",
                                      "rows=1,64,2048,16384,65536 cols=768,1408",
                                      "rows=64,2048,16384 cols=3420 layout=split,packed",
                                      "rows=1,64,8192 cols=14336 layout=packed",
                                      ("rows=64,16384 cols=2880 layout=split,interleaved" GPT_OSS),
                                      NULL};

/* A packed matrix's offsets reach twice rows * cols. They pass 2^31 and 2^32 where that product,
 * from which a kernel may choose the width of its indices, does not. */
const char *const kz_swiglu_huge[] = {"rows=80000 cols=36864",
                                      "rows=30000,60000 cols=36864 layout=packed",
                                      "rows=60000 cols=36864 layout=interleaved" GPT_OSS, NULL};

const char *const kz_swiglu_cpu[] = {"rows=1,16,128 cols=14336", "rows=512 cols=3420 layout=packed",
                                     "rows=128 cols=14336 dtype=f32,f16", NULL};

kz_type kz_swiglu_type(const kz_case *c) {
    return (kz_type)kz_integer(c, "dtype");
}

/* The matrix that is laid out unlike all the others, or NULL. */
static const char *odd_matrix(const kz_case *c) {
    const kz_axis *axis = c->op->axes;
    while (strcmp(axis->name, "layout") != 0)
        axis++;
    const char *layout = axis->choices[kz_integer(c, "layout")];
    return strncmp(layout, ODD, strlen(ODD)) == 0 ? layout + strlen(ODD) : NULL;
}

bool kz_swiglu_is_odd(const kz_case *c, const char *name) {
    return odd_matrix(c) && strcmp(odd_matrix(c), name) == 0;
}

kz_view kz_swiglu_view(const kz_case *c, kz_view view, int place) {
    bool is_odd = kz_swiglu_is_odd(c, view.name);
    int64_t pad = !odd_matrix(c) || is_odd ? kz_integer(c, "pad") : 0;
    view.start = kz_integer(c, "stagger") * (odd_matrix(c) ? is_odd : place);
    view.row_stride = view.shape.extent[1] + pad + view.start;
    return view;
}

static kz_view matrix(const kz_case *c, const char *name, kz_access access, int place, int step) {
    kz_shape shape = KZ_SHAPE(kz_integer(c, "rows"), step * kz_integer(c, "cols"));
    return kz_swiglu_view(c, (kz_view){name, kz_swiglu_type(c), shape, access, KZ_BOUNDED}, place);
}

kz_view kz_swiglu_matrix(const kz_case *c, const char *name, kz_access access, int place) {
    return matrix(c, name, access, place, 1);
}

kz_view kz_swiglu_pair(const kz_case *c, const char *name, kz_access access, int place) {
    return matrix(c, name, access, place, 2);
}

void kz_swiglu_pack(const kz_case *c, kz_view *left, kz_view *right) {
    if (kz_is(c, "layout", "packed")) {
        right->shares = left->name;
        right->start = left->start + kz_integer(c, "cols");
        right->row_stride = left->row_stride += kz_integer(c, "cols");
    }
}

void kz_swiglu_add_inputs(const kz_case *c, kz_layout *layout) {
    if (kz_is(c, "layout", "interleaved")) {
        kz_add_view(layout, kz_swiglu_pair(c, "ab", KZ_IN, 0));
        return;
    }
    kz_view a = kz_swiglu_matrix(c, "a", KZ_IN, 0), b = kz_swiglu_matrix(c, "b", KZ_IN, 1);
    kz_swiglu_pack(c, &a, &b);
    kz_add_view(layout, a);
    kz_add_view(layout, b);
}

static kz_swiglu_halves halves(const kz_buffers *buffers, const char *first, const char *second,
                               const char *both) {
    const kz_view *pair = kz_view_of(buffers, both);
    if (!pair)
        return (kz_swiglu_halves){kz_data(buffers, first), kz_data(buffers, second),
                                  kz_view_of(buffers, first)->row_stride,
                                  kz_view_of(buffers, second)->row_stride, 1};
    char *data = kz_data(buffers, both);
    return (kz_swiglu_halves){data, data ? data + kz_type_size(pair->type) : NULL, pair->row_stride,
                              pair->row_stride, 2};
}

kz_swiglu_halves kz_swiglu_inputs(const kz_buffers *buffers) {
    return halves(buffers, "a", "b", "ab");
}

kz_swiglu_halves kz_swiglu_gradients(const kz_buffers *buffers) {
    return halves(buffers, "da", "db", "dab");
}

kz_status kz_swiglu_check_limit(const kz_case *c, const char *axis) {
    double limit = kz_real(c, axis);
    return limit > 0 && (float)limit == 0
               ? kz_fail(KZ_BAD_INPUT, "%s is %g, which is too small for float32", axis, limit)
               : KZ_OK;
}

kz_status kz_swiglu_validate(const kz_case *c) {
    return kz_swiglu_check_limit(c, "limit");
}

/* Interleaved inputs are generated apart, and then woven together. */
kz_cost kz_swiglu_cost(const kz_case *c, int matrices, int operations) {
    int64_t elements = kz_integer(c, "rows") * kz_integer(c, "cols");
    int64_t bytes = elements * kz_type_size(kz_swiglu_type(c));
    return (kz_cost){.bytes = bytes * matrices,
                     .flops = elements * operations,
                     .host_bytes = kz_is(c, "layout", "interleaved") ? 2 * bytes : 0};
}
