/* The checks with which an op's entry point refuses bad arguments, before it dispatches. */
#ifndef KZOO_ARGUMENTS_H
#define KZOO_ARGUMENTS_H

#include <kzoo/variant.h>

#include <inttypes.h>

/* `last` is the last field that every caller has. */
#define KZ_CHECK_STRUCT(args, type, last)                                                          \
    ((args) && (args)->size >= offsetof(type, last) + sizeof(__typeof__((args)->last))             \
         ? KZ_OK                                                                                   \
         : kz_fail(KZ_BAD_INPUT, "args->size must be sizeof(" #type ")"))

static inline kz_status kz_check_range(const char *name, int64_t value, int64_t least,
                                       int64_t most) {
    if (value >= least && value <= most)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                   name, value, least, most);
}

static inline kz_status kz_check_pointer(const char *name, const void *data, int64_t alignment) {
    if (data && (uintptr_t)data % (uintptr_t)alignment == 0)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s is NULL, or not aligned to its type", name);
}

/* A buffer of `count` elements. One that holds nothing may be NULL. */
static inline kz_status kz_check_buffer(const char *name, const void *data, kz_type type,
                                        int64_t count) {
    return count > 0 ? kz_check_pointer(name, data, kz_type_size(type)) : KZ_OK;
}

/* For `rows` rows, at least one, that lie `row_stride` elements apart. */
static inline kz_status kz_check_bytes(const char *name, kz_type type, int64_t rows,
                                       int64_t row_stride) {
    if (row_stride <= INT64_MAX / kz_type_size(type) / rows)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "the size of %s overflows 64 bits", name);
}

/* Whether the entry point can read the buffers, and so check their contents too. The context
 * itself has yet to be checked. */
static inline bool kz_is_on_host(const kz_context *context) {
    return context && context->size >= offsetof(kz_context, device) + sizeof context->device &&
           context->device == KZ_DEVICE_CPU;
}

#endif
