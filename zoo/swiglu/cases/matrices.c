/* The choices, suites and matrices that both passes have. */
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
                                      "rows=1,64,8192 cols=14336 layout=packed", NULL};

/* A packed matrix's offsets reach twice rows * cols. They pass 2^31 and 2^32 where that product,
 * from which a kernel may choose the width of its indices, does not. */
const char *const kz_swiglu_huge[] = {"rows=80000 cols=36864",
                                      "rows=30000,60000 cols=36864 layout=packed", NULL};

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

kz_view kz_swiglu_matrix(const kz_case *c, const char *name, kz_access access, int place) {
    int64_t stagger =
        kz_integer(c, "stagger") * (odd_matrix(c) ? kz_swiglu_is_odd(c, name) : place);
    int64_t pad = !odd_matrix(c) || kz_swiglu_is_odd(c, name) ? kz_integer(c, "pad") : 0;
    return (kz_view){.name = name,
                     .type = kz_swiglu_type(c),
                     .shape = KZ_SHAPE(kz_integer(c, "rows"), kz_integer(c, "cols")),
                     .access = access,
                     .check = KZ_BOUNDED,
                     .row_stride = kz_integer(c, "cols") + pad + stagger,
                     .start = stagger};
}

void kz_swiglu_pack(const kz_case *c, kz_view *left, kz_view *right) {
    if (kz_is(c, "layout", "packed")) {
        right->shares = left->name;
        right->start = left->start + kz_integer(c, "cols");
        right->row_stride = left->row_stride += kz_integer(c, "cols");
    }
}

kz_cost kz_swiglu_cost(const kz_case *c, int matrices, int operations) {
    int64_t elements = kz_integer(c, "rows") * kz_integer(c, "cols");
    return (kz_cost){.bytes = elements * matrices * kz_type_size(kz_swiglu_type(c)),
                     .flops = elements * operations};
}
