/* What every part of kzoo shares: statuses with their messages, and element types. */
#ifndef KZOO_BASE_H
#define KZOO_BASE_H

#include <kzoo/types.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define KZ_BEGIN_C extern "C" {
#define KZ_END_C }
#define KZ_EXPORT extern "C"
#else
#define KZ_BEGIN_C
#define KZ_END_C
#define KZ_EXPORT
#endif

/* For arithmetic that host code and kernels share. */
#ifndef KZ_INLINE
#ifdef __CUDACC__
#define KZ_INLINE static __host__ __device__ __forceinline__
#else
#define KZ_INLINE static inline
#endif
#endif

/* Compiles a hot host loop for AVX2 as well, and picks at load time. */
#if defined(__x86_64__) && !defined(__clang__)
#define KZ_WIDE_SIMD __attribute__((target_clones("avx2", "default")))
#else
#define KZ_WIDE_SIMD
#endif

#define KZ_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define KZ_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

KZ_BEGIN_C

/* The first four values are also the program's exit statuses. */
typedef enum {
    KZ_OK = 0,
    KZ_FAILED = 1,      /* a kernel is wrong, or would not launch */
    KZ_BAD_INPUT = 2,   /* the caller's arguments or files are at fault */
    KZ_ENVIRONMENT = 3, /* the machine is at fault */
    KZ_UNSUPPORTED = 4, /* nothing here can do this case */
    KZ_NO_MEMORY = 5,
    KZ_DEVICE_LOST = 6, /* a fault that only a new process recovers from */
    KZ_INTERRUPTED = 7
} kz_status;

enum { KZ_MESSAGE_SIZE = 2048 };

/* Sets this thread's message, which may quote the one before it. */
void kz_set_message(const char *format, ...) KZ_PRINTF(1, 2);

/* Why this thread's last call failed. */
const char *kz_message(void);

/* return kz_fail(KZ_BAD_INPUT, "k is %d", k); */
#define kz_fail(status, ...) (kz_set_message(__VA_ARGS__), (status))

/* For an allocation that failed. Without memory that one case needs, that case is skipped; without
 * any other, the command ends. */
#define kz_case_out_of_memory() kz_fail(KZ_NO_MEMORY, "out of host memory")
#define kz_out_of_memory() kz_fail(KZ_ENVIRONMENT, "out of host memory")

/* Passes a failure up, from a function that has nothing to release. */
#define KZ_TRY(call)                                                                               \
    do {                                                                                           \
        kz_status kz_tried = (call);                                                               \
        if (kz_tried != KZ_OK)                                                                     \
            return kz_tried;                                                                       \
    } while (0)

KZ_INLINE int64_t kz_type_size(kz_type type) {
#define KZ_SIZE_IF(TYPE, name, stored, ...) type == (TYPE) ? (int64_t)sizeof(stored):
    return KZ_TYPE_TABLE(KZ_SIZE_IF) 8;
#undef KZ_SIZE_IF
}

KZ_INLINE int64_t kz_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

KZ_INLINE int64_t kz_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

KZ_INLINE int64_t kz_divide_up(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

KZ_END_C
#endif
