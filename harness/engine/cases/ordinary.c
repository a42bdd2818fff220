#include "cases/ordinary.h"

#include <string.h>

enum { MOST_BYTES = 512 << 10, LEAST_SIZE = 8 };

/* Of all the buffers; INT64_MAX if the op refuses the case. */
static int64_t bytes_of(const kz_case *c) {
    kz_layout layout;
    if (kz_case_layout(c, &layout) != KZ_OK)
        return INT64_MAX;
    int64_t bytes = 0;
    for (int a = 0; a < layout.allocation_count; a++)
        bytes += layout.allocations[a].bytes;
    return bytes;
}

/* A 16-bit type cannot hold a right answer to 1e-4. */
static void prefer_float32(kz_case *c) {
    int axis = kz_axis_index(c->op, "dtype");
    const char *const *choices = axis < 0 ? NULL : kz_axis_at(c->op, axis)->choices;
    for (int i = 0; choices && choices[i]; i++)
        if (strcmp(choices[i], "f32") == 0)
            c->values[axis] = i;
}

static bool halve(kz_case *c, int axis) {
    const kz_axis *limits = kz_axis_at(c->op, axis);
    if (limits->kind != KZ_INTEGER)
        return false;
    int64_t half = (int64_t)c->values[axis] / 2;
    kz_case smaller = *c;
    smaller.values[axis] = (double)half;
    if (half < LEAST_SIZE || (double)half < limits->min || bytes_of(&smaller) >= bytes_of(c))
        return false;
    *c = smaller;
    return true;
}

kz_status kz_ordinary_case(const kz_op *op, uint64_t seed, kz_case *c) {
    KZ_TRY(kz_default_case(op, seed, c));
    prefer_float32(c);
    bool halved = false;
    for (int axis = 0; axis < kz_axis_count(op) && !halved; axis++)
        while (bytes_of(c) > MOST_BYTES && halve(c, axis))
            halved = true;
    kz_layout layout;
    return kz_case_layout(c, &layout);
}
