/* What the two descriptors share: axes, suites, and how a case lays out its matrices. */
#ifndef KZOO_SWIGLU_CASES_H
#define KZOO_SWIGLU_CASES_H

#include "swiglu.h"

#include <kzoo/op.h>

extern const char *const kz_swiglu_dtypes[], *const kz_swiglu_value_kinds[];

/* Starts the name of a layout that sets one matrix apart. The matrix's name follows. */
#define ODD "odd_"

/* clang-format off */
#define SWIGLU_AXES(layouts) \
    {"rows", "1024", "tokens", .max = KZ_MAX_SIZE}, \
    {"cols", "14336", "the MLP's width", .max = KZ_MAX_SIZE}, \
    {"dtype", "bf16", "the storage type", .kind = KZ_CHOICE, .choices = kz_swiglu_dtypes}, \
    {"layout", "split", "packed: a and b are the halves of one matrix, as are da and db; " \
     "odd_X: only X has pad and stagger, and is no output in place", \
     .kind = KZ_CHOICE, .choices = (layouts)}, \
    {"pad", "0", "untouched elements at the end of each row", .max = KZ_MAX_SIZE}, \
    {"stagger", "0", \
     "gives each matrix a start and a stride of its own, this many elements apart", \
     .max = 1 << 20}, \
    {"values", "typical", "hard: wide ranges, edge values, infinities and NaN throughout; " \
     "extreme: the type's whole range", \
     .kind = KZ_CHOICE, .choices = kz_swiglu_value_kinds, .steers = "a b dc"}

#define EVERY_TYPE " dtype=f32,f16,bf16"
#define SWIGLU_EDGE_CASES(more, each_odd) \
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

extern const char *const kz_swiglu_quick[], *const kz_swiglu_full[];
extern const char *const kz_swiglu_huge[], *const kz_swiglu_cpu[];

kz_type kz_swiglu_type(const kz_case *c);

/* Whether this matrix is laid out unlike all the others. */
bool kz_swiglu_is_odd(const kz_case *c, const char *name);

/* Matrices in different places are staggered against each other. */
kz_view kz_swiglu_matrix(const kz_case *c, const char *name, kz_access access, int place);

/* Makes two matrices the halves of one, if the layout is `packed`. */
void kz_swiglu_pack(const kz_case *c, kz_view *left, kz_view *right);

/* Each matrix is moved once. The exponential and the division count as one operation each. */
kz_cost kz_swiglu_cost(const kz_case *c, int matrices, int operations);

#endif
