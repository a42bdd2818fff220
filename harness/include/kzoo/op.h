/* An op: a job with a contract. It owns its axes, buffers, inputs, reference, error bound and
 * cost. docs/extending.md walks through writing one. */
#ifndef KZOO_OP_H
#define KZOO_OP_H

#include <kzoo/layout.h>
#include <kzoo/variant.h>

KZ_BEGIN_C

/* ---- Axes and cases ---- */

typedef enum { KZ_INTEGER, KZ_REAL, KZ_CHOICE } kz_axis_kind;

/* The largest size on any axis: a product of it with a small factor still fits 64 bits. */
#define KZ_MAX_SIZE 0x1p52

/* The value of an axis that is set to `auto`. Such an axis has a `min` of 0 or more. */
enum { KZ_AUTO = -1 };

/* A table of axes ends with an empty row. The harness adds `offset` to every op's. */
typedef struct {
    const char *name;
    const char *initial; /* the default, as it would be typed */
    const char *help;
    double min, max;
    const char *const *choices; /* ends with NULL */
    kz_axis_kind kind;
    bool may_be_auto;
    /* Marks forms of the op that a variant need not know of: any value but the default, or the one
     * choice at this position. A loaded variant gets them if it declares `all_forms`, or if the
     * user names the axis. */
    bool optional;
    uint8_t optional_choice;
    /* For an axis that only the generator reads, the buffers that it acts on: "a b". It means
     * nothing once a user has supplied those of them that are the case's inputs. */
    const char *steers;
} kz_axis;

enum { KZ_MAX_AXES = 32 };

typedef struct kz_op kz_op;
typedef struct kz_op_adapter kz_op_adapter;

/* One value for each axis, and a seed. Integers are exact, and a choice is its position. */
typedef struct {
    const kz_op *op;
    uint64_t seed;
    double values[KZ_MAX_AXES];
    uint64_t input_hash; /* of the buffers that a user supplied, or 0 */
    uint32_t moot;       /* a bit for each axis that steers those alone */
    int probe;           /* 0, or the number of the probe whose inputs these are */
} kz_case;

/* An axis's value. Asking for one that the op lacks is a bug, and aborts. */
int64_t kz_integer(const kz_case *c, const char *axis);
double kz_real(const kz_case *c, const char *axis);
bool kz_is(const kz_case *c, const char *axis, const char *choice);

/* Each suite is a list of rows that ends with NULL. A row is written as on the command line,
 * "rows=1,2 cols=64", and stands for its cross product. */
typedef struct {
    const char *const *edge;  /* what `check` runs */
    const char *const *quick; /* what `bench` runs */
    const char *const *full;  /* the real shapes that `quick` leaves out */
    const char *const *huge;  /* past 2^31 elements or 4 GiB */
    const char *const *cpu;   /* stands in for `quick` and `full` on the CPU */
} kz_suites;

/* ---- Inputs ----
 * An element's bits depend on the seed, the view's name and its position alone, so they are the
 * same on every machine and thread count. */

/* Fills a view with draw(32 random bits), rounded to its type. A finite draw that is too large for
 * f16 or an 8-bit float becomes the type's largest value. Any draw is kept within an integer's
 * range, where a NaN becomes 0. */
void kz_fill(const kz_buffers *inputs, const char *name, uint64_t seed, float (*draw)(uint32_t));

/* The same, from a function that makes `count` draws at once, and so can vectorise. */
typedef void kz_batch_draw(const uint32_t *words, int count, float *values);
void kz_fill_in_batches(const kz_buffers *inputs, const char *name, uint64_t seed,
                        kz_batch_draw *draw);

/* Fills a view of any type with random bits; a bool with one each. */
void kz_fill_bits(const kz_buffers *inputs, const char *name, uint64_t seed);

/* Words [first, first + count) of the stream that those two use, for inputs with structure. */
void kz_random_words(uint64_t seed, const char *name, int64_t first, int64_t count,
                     uint32_t *words);

/* A bell-shaped draw with mean 0 and variance 1, within +-3, from the low 30 bits. Its
 * mantissas are whole. */
inline float kz_bell(uint32_t bits) {
    int sum = (int)((bits & 1023) + (bits >> 10 & 1023) + (bits >> 20 & 1023));
    /* A hash of the same bits spreads the draws over the gaps between the sum's 3,070 values. */
    float between = (float)(int32_t)((bits << 2 | 1) * 0x9E3779B1U) / 4294967296.0F;
    /* The second factor is near 1/512, and gives even the smallest results a full mantissa. */
    return ((float)sum - 1534.5F + between) * 0.001953126F;
}

/* The stock inputs, all finite: "signed", and the hard ones, "large", "small", "offset", "tied" and
 * "negative". An op gets them from this row among its axes, which names the buffers that they are
 * for, and from `.generate = kz_generate_stock`. Its edge cases then take in each kind. */
#define KZ_STOCK_AXIS(buffers)                                                                     \
    {"values", "signed", "the kind of input", 0, 0, kz_stock_names, KZ_CHOICE, false, false,       \
     0,        buffers}

extern const char *const kz_stock_names[];

/* Fills the inputs that the axis names. A generator may call it, and then fill the others. */
kz_status kz_generate_stock(const kz_case *c, const kz_buffers *inputs);

/* ---- References ---- */

/* What one element should be. It passes within `error`, plus half a unit in the last place if its
 * type is a float. A `want` of NaN demands NaN. Where |want| + error overflows the type, infinity
 * passes, or NaN if the type has no infinity; and so does the largest value of an 8-bit float. */
typedef struct {
    double want;
    double error;
    bool may_be_nan;
    bool may_be_infinite; /* of either sign, where an intermediate may overflow */
} kz_bounded;

/* The largest relative error of each kind of step in a variant's arithmetic. */
typedef struct {
    double products;      /* of one product in a sum of products, with its factors' rounding */
    double sums;          /* of one addition */
    double intermediates; /* of any other result that is used again */
} kz_roundoffs;

/* `stored` is the type of the buffers, which a variant may round its intermediates to. */
kz_roundoffs kz_roundoffs_of(kz_precision precision, kz_type stored);

/* Bits for an op's `roundoffs`. */
enum { KZ_PRODUCTS = 1, KZ_SUMS = 2, KZ_INTERMEDIATES = 4 };

/* What the reference fills in. kz_data(&want, name) is an array of kz_bounded for a bounded
 * output. For an exact one it has the output's own type, and starts as the input that the output
 * overwrites, or else as zeros. */
typedef struct {
    kz_buffers want;
    int64_t first, count; /* for an elementwise op, the elements that the arrays stand for */
    kz_precision precision;
} kz_expectation;

/* ---- Properties ---- */

enum { KZ_MAX_METRICS = 4, KZ_DETAIL_SIZE = 768 };

typedef struct {
    char name[32];
    double value;
} kz_metric;

typedef struct {
    double error_ratio; /* the worst so far; above 1 fails */
    char detail[KZ_DETAIL_SIZE];
    kz_metric metrics[KZ_MAX_METRICS];
    int metric_count;
    /* An op may say here what puts these inputs beyond some library that people call. A peer that
     * declares itself `excused` is skipped if it is wrong on them. Every other variant fails. */
    const char *beyond_peers;
    bool blind; /* from kz_call_blind */
} kz_findings;

/* Requires error <= bound. The text becomes the detail if this is the worst failure. */
void kz_require(kz_findings *findings, double error, double bound, const char *format, ...)
    KZ_PRINTF(4, 5);

/* Stores a figure with the result. */
void kz_record(kz_findings *findings, const char *name, double value);

/* Says that the bounds on these inputs are so wide that zeros would pass. If they are the case's
 * own, a variant that meets them is `unverified`, and gets no time. */
void kz_call_blind(kz_findings *findings);

/* Sets the detail of a result that has not failed. */
void kz_remark(kz_findings *findings, const char *text);

typedef struct {
    const kz_buffers *inputs, *outputs;
    const void *facts; /* from `study` */
    kz_precision precision;
} kz_evidence;

/* ---- The descriptor ---- */

typedef struct {
    int64_t bytes; /* the least traffic that the job needs */
    int64_t flops;
    int64_t host_bytes; /* what `generate`, `reference`, `study` and `properties` allocate */
} kz_cost;

struct kz_op {
    const char *name;
    size_t args_size;
    const char *family, *summary;
    const kz_axis *axes;
    kz_suites suites;
    /* For an op that looks at the precision itself, and not at its `roundoffs`. */
    bool accepts_tf32, accepts_storage;
    /* A probe is a further launch of a case, on inputs that are made to show what the bound hides
     * on the case's own, such as sums that are exact in every order. `generate` is asked for each
     * `c->probe` from 1 up to this, until it answers KZ_UNSUPPORTED. */
    uint8_t probes;
    /* On some inputs a right kernel moves less than `cost` says, as when segments are empty. A time
     * on a user's data is then not held to the speed of memory. */
    bool traffic_follows_data;
    /* Those of kz_roundoffs_of that its bounds take in, or that cannot affect it. A variant is
     * skipped if its precision raises any other above float32's. */
    uint8_t roundoffs;

    /* Optional: KZ_BAD_INPUT if the axes contradict each other. */
    kz_status (*validate)(const kz_case *c);
    /* To fit axes to a user's shapes, it is also tried on cases that `validate` refuses. */
    void (*layout)(const kz_case *c, kz_layout *layout);
    kz_cost (*cost)(const kz_case *c);
    kz_status (*generate)(const kz_case *c, const kz_buffers *inputs);
    /* Optional. A user's buffers have replaced some generated ones: makes the others agree. */
    void (*reconcile)(const kz_case *c, const kz_buffers *inputs);
    /* Optional: KZ_BAD_INPUT, naming the first offender, if no kernel may see these inputs. */
    kz_status (*admit)(const kz_case *c, const kz_buffers *inputs);
    /* Fills the argument struct, which arrives zeroed but for its `size`. */
    void (*bind)(const kz_case *c, const kz_buffers *device, void *args);

    /* For exact and bounded outputs. If `elementwise`, all of them have one size, and the harness
     * asks for one small range at a time, from many threads. Otherwise it asks once for all. */
    union {
        kz_status (*reference)(const kz_case *c, const kz_buffers *inputs,
                               kz_expectation *expected);
        const kz_op_adapter *adapter; /* if `adapted`; KZ_ADAPTER, in <kzoo/adapter.h>, sets both */
    };
    bool elementwise, adapted;

    /* Optional. `study` runs once for a set of inputs, and leaves one block from malloc. Like
     * `reference`, it may skip the case with KZ_UNSUPPORTED. */
    kz_status (*study)(const kz_case *c, const kz_buffers *inputs, void **facts);
    kz_status (*properties)(const kz_case *c, const kz_evidence *evidence, kz_findings *findings);
};

/* Plug-ins hold these, so new fields can only take the place of padding. */
#ifndef __cplusplus
_Static_assert(sizeof(kz_op) == 176, "kz_op must keep its size");
#endif

/* Defines an op; the build finds it by the `KZ_OP(name,` that starts a line. */
#define KZ_OP(NAME, ...)                                                                           \
    _Static_assert(sizeof(kz_##NAME##_args) <= KZ_MAX_ARGS_SIZE, "the arguments are too large");   \
    const kz_op kz_op_##NAME = {.name = #NAME, .args_size = sizeof(kz_##NAME##_args), __VA_ARGS__}

KZ_END_C
#endif
