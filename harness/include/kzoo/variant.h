/* A variant: one implementation of an op. docs/extending.md walks through writing one.
 *
 * A variant does not allocate, print or exit, and does not synchronise unless it declares that it
 * blocks. All of its work goes on the context's stream. */
#ifndef KZOO_VARIANT_H
#define KZOO_VARIANT_H

#include <kzoo/base.h>

KZ_BEGIN_C

typedef enum { KZ_DEVICE_CPU, KZ_DEVICE_CUDA } kz_device_kind;

typedef enum {
    KZ_CPU,
    KZ_NAIVE,
    KZ_TUNED,
    KZ_PEER,  /* what a user would call instead */
    KZ_MUTANT /* wrong on purpose; runs only when named */
} kz_role;

/* The arithmetic that a variant declares. Its op derives the tolerance from this. */
typedef enum {
    KZ_PRECISION_F32,
    KZ_PRECISION_TF32,
    KZ_PRECISION_STORAGE, /* float32, with intermediates rounded to the buffers' type */
    KZ_PRECISIONS
} kz_precision;

/* Bits for a variant's `libraries`: the handles that it wants in its context. */
enum { KZ_CUBLAS = 1, KZ_CUSOLVER = 2 };

/* A variant's own setting. A table of them ends with an empty row. */
typedef struct {
    const char *name;
    int64_t initial, min, max;
    int64_t step; /* values are multiples of this; 0 means any */
    const char *help;
} kz_knob;

enum { KZ_MAX_KNOBS = 8 };

/* The `rank` of a variant that the dispatcher picks only if no other, of any role, can run. */
enum { KZ_LAST_RESORT = INT32_MIN };

/* Where and how a variant runs. `size` is the caller's sizeof, as in every argument struct:
 * fields are only ever added at the end, and those that a caller does not know read as zero. */
typedef struct {
    size_t size;
    kz_device_kind device;
    int capability;      /* 90 for sm_90; 0 on the CPU */
    int multiprocessors; /* or the CPU's threads */
    void *stream;        /* a cudaStream_t */
    void *cublas;        /* a cublasHandle_t on that stream, if declared */
    void *cusolver;      /* a cusolverDnHandle_t, likewise */
    void *workspace;     /* aligned to 256 bytes; its contents are arbitrary */
    int64_t workspace_bytes;
    const int64_t *knobs; /* in the order of the variant's table */
} kz_context;

/* `supports` and `workspace` are optional. They may look at the pointers' alignment, but not
 * through them: both are asked before anything is allocated. */
#define KZ_VARIANT_FIELDS(args_type)                                                               \
    const char *op, *name;                                                                         \
    kz_device_kind device;                                                                         \
    size_t args_size;                                                                              \
    kz_role role;                                                                                  \
    const char *idea;                                                                              \
    kz_status (*run)(const args_type *, const kz_context *);                                       \
    kz_status (*supports)(const args_type *, const kz_context *); /* or KZ_UNSUPPORTED */          \
    int64_t (*workspace)(const args_type *, const kz_context *);  /* in bytes */                   \
    const kz_knob *knobs;                                                                          \
    kz_precision precision;                                                                        \
    bool deterministic; /* the same bits on every launch */                                        \
    bool blocks;        /* waits for the device */                                                 \
    int min_capability;                                                                            \
    unsigned libraries;                                                                            \
    int rank;     /* among the variants of one role, the dispatcher prefers the highest */         \
    bool excused; /* a peer with the limits of `beyond_peers`, or a mutant that may never apply */ \
    bool all_forms; /* it does its op's optional forms, or declines them in `supports` */

typedef struct {
    KZ_VARIANT_FIELDS(void)
} kz_variant;

#ifdef __CUDACC__
#define KZ_THIS_DEVICE KZ_DEVICE_CUDA
#else
#define KZ_THIS_DEVICE KZ_DEVICE_CPU
#endif

/* Defines a variant; the build finds it by the `KZ_VARIANT(op, name,` that starts a line. The
 * struct is a kz_variant whose functions take the op's own arguments, so the compiler checks them.
 * In a .cu file, give the fields in the order above. */
#define KZ_VARIANT(OP, NAME, ...)                                                                  \
    struct kz_typed_##OP##_##NAME {                                                                \
        KZ_VARIANT_FIELDS(kz_##OP##_args)                                                          \
    };                                                                                             \
    KZ_EXPORT const struct kz_typed_##OP##_##NAME kz_variant_##OP##_##NAME = {                     \
        .op = #OP,                                                                                 \
        .name = #NAME,                                                                             \
        .device = KZ_THIS_DEVICE,                                                                  \
        .args_size = sizeof(kz_##OP##_args),                                                       \
        __VA_ARGS__}

enum { KZ_MAX_ARGS_SIZE = 1024 };

int kz_knob_count(const kz_variant *variant);
void kz_default_knobs(const kz_variant *variant, int64_t knobs[KZ_MAX_KNOBS]);

/* KZ_UNSUPPORTED, with the reason, if the variant cannot run these arguments in this context. */
kz_status kz_variant_applies(const kz_variant *variant, const void *args,
                             const kz_context *context);

/* Runs the best variant of `op` that applies and whose workspace the context holds. Each op's
 * header wraps this in a typed function that checks the arguments first. */
kz_status kz_dispatch(const char *op, const void *args, const kz_context *context);

/* The workspace with which kz_dispatch would be free to pick the best variant for this call. */
kz_status kz_dispatch_workspace(const char *op, const void *args, const kz_context *context,
                                int64_t *bytes);

KZ_END_C
#endif
