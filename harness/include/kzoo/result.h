/* What the harness finds: a run on a device, and a result for each trial in it.
 *
 * Both are plain structs that may be copied. What they point to lasts until the harness is closed.
 * Fields are only ever added at the end. docs/database.md describes the columns of the same names.
 */
#ifndef KZOO_RESULT_H
#define KZOO_RESULT_H

#include <kzoo/op.h>

KZ_BEGIN_C

/* A short string by value. */
typedef struct {
    char text[64];
} kz_word;

enum { KZ_CPU_INDEX = -1 };

/* An empty word, or a figure of 0, is unknown. */
typedef struct {
    int index; /* CUDA's, or KZ_CPU_INDEX */
    kz_device_kind kind;
    kz_word name, uuid, driver, toolkit, ecc;
    int capability, multiprocessors;
    int64_t memory_bytes, cache_bytes;
    double power_limit_w;
} kz_device_info;

/* The limits that a device shows under kzoo's own timer. A figure of 0 was not measured. */
typedef struct {
    double launch_us, fp32_gflops, tf32_gflops;
    double copy_gbps;          /* of the faster method */
    double platform_copy_gbps; /* of cudaMemcpyAsync, or memcpy */
    double bf16_gflops, fp16_gflops, fp8_gflops;
} kz_ceilings;

#define KZ_UNKNOWN_COMMIT "unknown"

/* The commit that some code is at. A text that is not known is empty. All are plain UTF-8. */
typedef struct {
    char commit_id[256]; /* with "-dirty" if the tree has changes, or else KZ_UNKNOWN_COMMIT */
    char repository[1000], subject[1000];
    kz_word committed_at;
    int64_t depth; /* the number of its ancestors, or -1 */
} kz_revision;

typedef struct {
    kz_device_info device;
    kz_ceilings ceilings;        /* of a benchmark */
    const kz_revision *revision; /* of the first file that was loaded, or else kzoo's own */
    const char *sanitizer;       /* or NULL */
    char libraries[256];         /* `,"name":"version"` for each, if the request is `recorded` */
    int timer_version, generator_version;
    double idle_power_w; /* if the request is for `energy`, and the device can tell; or else 0 */
} kz_run;

typedef enum {
    KZ_PASS,
    KZ_FAIL,
    KZ_CRASH,
    KZ_TIMEOUT,
    KZ_SKIP,
    KZ_UNVERIFIED, /* nothing was wrong, but the case could not have shown it */
    KZ_VERDICTS
} kz_verdict;

/* "pass", "fail", "crash", "timeout", "skip" or "unverified". */
const char *kz_verdict_name(kz_verdict verdict);

static inline bool kz_is_failure(kz_verdict verdict) {
    return verdict == KZ_FAIL || verdict == KZ_CRASH || verdict == KZ_TIMEOUT;
}

enum { KZ_CASE_TEXT_SIZE = 1024, KZ_COMMAND_SIZE = 16384, KZ_MAX_SAMPLES = 1000 };
enum { KZ_MAX_KERNELS = 48, KZ_KERNEL_NAME_SIZE = 200 };

/* What one launch of a variant runs under one name. A memcpy or a memset has no threads. */
typedef struct {
    char name[KZ_KERNEL_NAME_SIZE];
    int launches;
    double time_us; /* of all its launches */
    /* Of the longest one. */
    int registers, shared_bytes, threads;
    int64_t blocks;
    double occupancy; /* the share of a multiprocessor's warps that its blocks can fill */
} kz_kernel;

typedef struct {
    /* The trial. kz_integer(&result->c, "rows") gives an axis, and `c.op` the op. */
    kz_case c;
    const kz_variant *variant;
    char axes[KZ_CASE_TEXT_SIZE]; /* those that tell its case from the others: "rows=4 cols=9" */
    int64_t knobs[KZ_MAX_KNOBS];  /* in the order of the variant's table */
    unsigned knobs_set;           /* a bit for each that the request set */
    kz_precision precision;       /* what the variant was held to */
    const char *source_hash;
    const kz_revision *revision;

    kz_verdict verdict;
    double error_ratio;           /* the worst error over its bound; NaN if nothing was judged */
    char detail[KZ_DETAIL_SIZE];  /* why it failed or was skipped, or the op's remark */
    char repeat[KZ_COMMAND_SIZE]; /* for a failure, a command line that repeats it */
    uint64_t entropy;             /* that repeats a benchmark's new inputs, or 0 */
    kz_metric metrics[KZ_MAX_METRICS];
    int metric_count;
    int64_t bytes, flops;                     /* of the op's cost */
    int64_t workspace_bytes;                  /* or -1 */
    int registers, spill_bytes, shared_bytes; /* likewise */

    /* Only a trial that passed has a time. Without one, `samples` is 0 and `mode` NULL. */
    int samples;
    const char *mode;
    double median_us, ci_low_us, ci_high_us, enqueue_us, copy_us;
    bool gated;
    float times_us[KZ_MAX_SAMPLES];

    /* The conditions during the timing. */
    int sm_clock_mhz, memory_clock_mhz, temperature_c; /* or 0 */
    kz_word throttle;
    int other_processes; /* or -1 */
    bool copies_unsteady;
    int disturbed; /* 1, 0, or -1 if nothing could tell */

    /* Where a time goes. What is not known is 0 or NULL. */
    const char *arithmetic; /* the ceiling that applies to `flops`, such as "bf16" */
    double arithmetic_us;   /* their time at that rate */
    double kernel_us;
    int kernel_count;
    kz_kernel kernels[KZ_MAX_KERNELS]; /* in the order of their first launches */
    double energy_j, loop_power_w;
} kz_result;

KZ_END_C
#endif
