/* The layout of a case: allocations on the device, and named views into them.
 *
 * From the layout alone the harness allocates, guards, poisons, copies and checks an op's buffers.
 * Strides, padding and misalignment exist on the device only. On the host, where inputs are
 * generated and references run, each view is a dense row-major array of its own. */
#ifndef KZOO_LAYOUT_H
#define KZOO_LAYOUT_H

#include <kzoo/base.h>

KZ_BEGIN_C

enum { KZ_MAX_VIEWS = 32, KZ_MAX_RANK = 4 };

typedef enum { KZ_IN = 1, KZ_OUT = 2, KZ_IN_OUT = KZ_IN | KZ_OUT } kz_access;

/* How an output is judged. */
typedef enum {
    KZ_EXACT,   /* bit for bit against the reference */
    KZ_BOUNDED, /* each element within the reference's error bound */
    KZ_PROPERTY /* by the op's `properties` alone */
} kz_check;

typedef struct {
    int rank;
    int64_t extent[KZ_MAX_RANK];
} kz_shape;

#define KZ_SHAPE(...)                                                                              \
    {                                                                                              \
        (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {                               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

typedef struct {
    const char *name;
    kz_type type;
    kz_shape shape;
    kz_access access;
    kz_check check;
    /* Elements from one row to the next, a row being the last dimension. 0 means no gaps. */
    int64_t row_stride;
    /* The earlier view whose allocation this one shares, and the element of that allocation at
     * which it starts. An output that starts where an input does overwrites it, and must have its
     * type, shape and stride. Views do not overlap in any other way. */
    const char *shares;
    int64_t start;
    bool opaque; /* it is only moved, so a user's elements of its size are taken bit for bit */
    /* An output that a variant may leave unwritten. Its poison is the same in every launch. */
    bool optional;

    /* The rest is filled in by kz_add_view. */
    int allocation;
    int initial; /* for an output, the input that it starts as (itself, if in-out), or -1 */
    bool overwritten;
    int64_t rows, columns, count;
} kz_view;

typedef struct {
    kz_type type;
    int64_t bytes;   /* to the end of the last row's stride */
    int64_t covered; /* the bytes that belong to a view; the others are padding */
} kz_allocation;

typedef struct {
    kz_view views[KZ_MAX_VIEWS];
    kz_allocation allocations[KZ_MAX_VIEWS];
    int view_count, allocation_count;
    kz_status status; /* the first failure of kz_add_view, so that ops need not test each call */
} kz_layout;

void kz_add_view(kz_layout *layout, kz_view view);

/* The view's position in the layout, or -1 if this case has no such view. */
int kz_view_index(const kz_layout *layout, const char *name);

/* A pointer for each view of a layout, on the host or on the device. */
typedef struct {
    const kz_layout *layout;
    void *data[KZ_MAX_VIEWS];
    uint32_t supplied; /* among inputs on the host, a bit for each view that is a user's */
} kz_buffers;

/* Both give NULL if this case has no such view. */
void *kz_data(const kz_buffers *buffers, const char *name);
const kz_view *kz_view_of(const kz_buffers *buffers, const char *name);

bool kz_is_supplied(const kz_buffers *inputs, const char *name);

const kz_type_info *kz_type_info_of(kz_type type);

/* Converts elements [first, first + count) of a dense host array. */
void kz_widen(kz_type type, const void *data, int64_t first, int64_t count, double *values);

KZ_END_C
#endif
