/* What the descriptors share: axes, suites, and how a case lays out its matrices. */
#ifndef KZOO_SWIGLU_CASES_H
#define KZOO_SWIGLU_CASES_H

#include "form.h"

#include <kzoo/op.h>

extern const char *const kz_swiglu_dtypes[], *const kz_swiglu_value_kinds[];

/* Starts the name of a layout that sets one matrix apart. The matrix's name follows. */
#define ODD "odd_"

/* Every op's `layouts` start with split, packed and interleaved. */
/* clang-format off */
#define SWIGLU_AXES(layouts) \
    {"rows", "1024", "tokens", .max = KZ_MAX_SIZE}, \
    {"cols", "14336", "the MLP's width", .max = KZ_MAX_SIZE}, \
    {"dtype", "bf16", "the storage type", .kind = KZ_CHOICE, .choices = kz_swiglu_dtypes}, \
    {"layout", "split", "packed: a and b are the halves of one matrix, as are da and db; " \
     "interleaved: they are the even and odd columns of ab, and of dab; " \
     "odd_X: only X has pad and stagger, and is no output in place", \
     .kind = KZ_CHOICE, .choices = (layouts), .optional_choice = 2}, \
    {"pad", "0", "untouched elements at the end of each row", .max = KZ_MAX_SIZE}, \
    {"stagger", "0", \
     "gives each matrix a start and a stride of its own, this many elements apart", \
     .max = 1 << 20}, \
    {"values", "typical", "hard: wide ranges, edge values, infinities and NaN throughout; " \
     "extreme: the type's whole range", \
     .kind = KZ_CHOICE, .choices = kz_swiglu_value_kinds, .steers = "a b ab dc"}, \
    {"alpha", "1", "the sigmoid is that of alpha times a; gpt-oss has 1.702", \
     SWIGLU_LEAST_ALPHA, SWIGLU_MOST_ALPHA, .kind = KZ_REAL, .optional = true}, \
    {"limit", "0", "holds a below this, and b within it; 0 for none; gpt-oss has 7", \
     .max = 1e30, .kind = KZ_REAL, .optional = true}, \
    {"plus_one", "0", "1: adds 1 to b, as gpt-oss does", .max = 1, .optional = true}

#define EVERY_TYPE " dtype=f32,f16,bf16"
#define SWIGLU_EDGE_CASES(more, each_odd) \
    "rows=0,3 cols=0,5 pad=0,2" more, \
    "rows=0,3 cols=0,1,6,1028,1031 layout=interleaved pad=0,8" more, \
    "rows=3 cols=520 layout=interleaved offset=0,1,2,4 stagger=0,4 dtype=f32,f16", \
    SWIGLU_FORM_CASES("rows=5 cols=1032"), \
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

#define GPT_OSS " alpha=1.702 limit=7 plus_one=1"
/* Each part of the clamped form alone, and all together. 16 bits cannot hold a limit of 2.3. */
#define SWIGLU_FORM_CASES(shape) \
    shape " values=typical,hard alpha=0.015625,1.702,64 dtype=f32,bf16", \
    shape " values=typical,hard limit=1.25,2.3 dtype=f32,bf16", \
    shape " values=hard,extreme plus_one=1 dtype=f32,bf16", \
    shape " values=extreme alpha=0.1,1.702 dtype=f32,bf16", \
    shape " values=hard,extreme layout=packed,interleaved" GPT_OSS EVERY_TYPE, \
    shape " values=hard pad=0,1,2,4 layout=odd_b" GPT_OSS
/* clang-format on */

extern const char *const kz_swiglu_quick[], *const kz_swiglu_full[];
extern const char *const kz_swiglu_huge[], *const kz_swiglu_cpu[];

kz_type kz_swiglu_type(const kz_case *c);

/* Whether this matrix is laid out unlike all the others. */
bool kz_swiglu_is_odd(const kz_case *c, const char *name);

/* Matrices in different places are staggered against each other. */
kz_view kz_swiglu_matrix(const kz_case *c, const char *name, kz_access access, int place);

/* The same, with a type and a shape of its own. */
kz_view kz_swiglu_view(const kz_case *c, kz_view view, int place);

/* The matrix that holds two interleaved ones. */
kz_view kz_swiglu_pair(const kz_case *c, const char *name, kz_access access, int place);

/* Adds `a` and `b`, or else `ab`. */
void kz_swiglu_add_inputs(const kz_case *c, kz_layout *layout);

typedef struct {
    char *first, *second;
    int64_t first_stride, second_stride;
    int step; /* 2 if they are interleaved, or else 1 */
} kz_swiglu_halves;

/* Where `a` and `b` lie, or `da` and `db`, in any layout. */
kz_swiglu_halves kz_swiglu_inputs(const kz_buffers *buffers);
kz_swiglu_halves kz_swiglu_gradients(const kz_buffers *buffers);

/* The fields that the three structs of arguments have in common, for `halves` of the inputs. */
#define SWIGLU_COMMON_ARGS(c, halves)                                                              \
    .type = kz_swiglu_type(c), .rows = kz_integer(c, "rows"), .cols = kz_integer(c, "cols"),       \
    .a = (halves).first, .b = (halves).second, .a_stride = (halves).first_stride,                  \
    .b_stride = (halves).second_stride, .alpha = (float)kz_real(c, "alpha"),                       \
    .limit = (float)kz_real(c, "limit"), .plus_one = (int32_t)kz_integer(c, "plus_one"),           \
    .interleaved = (halves).step == 2

/* Makes two matrices the halves of one, if the layout is `packed`. */
void kz_swiglu_pack(const kz_case *c, kz_view *left, kz_view *right);

/* KZ_BAD_INPUT for a limit that float32 makes 0, which would mean none. */
kz_status kz_swiglu_check_limit(const kz_case *c, const char *axis);
kz_status kz_swiglu_validate(const kz_case *c);

/* Each matrix is moved once. The exponential and the division count as one operation each. */
kz_cost kz_swiglu_cost(const kz_case *c, int matrices, int operations);

#endif
