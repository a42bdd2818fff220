#include "ledger.h"

#include <inttypes.h>
#include <kzoo/op.h>
#include <math.h>
#include <stdlib.h>

static const kz_axis axes[] = {
    {"capacity", "1000", "slots", .min = 1, .max = KZ_MAX_SIZE},
    {"batch", "10", "amounts", .max = KZ_MAX_SIZE},
    {"cursor", "auto", "the first slot; auto wraps round the end", .max = KZ_MAX_SIZE,
     .may_be_auto = true},
    {"scale", "1", "the length of `direction`", .kind = KZ_REAL, .min = 1e-12, .max = 1e12},
    {"sum", "1", "whether there is a `total`", .max = 1},
    {0}};

static const char *const edge[] = {"capacity=10,100000 batch=0,1,10 sum=0,1 offset=0,1", NULL};
static const char *const quick[] = {"capacity=100000", NULL};

static int64_t cursor_of(const kz_case *c) {
    int64_t cursor = kz_integer(c, "cursor");
    return cursor == KZ_AUTO ? kz_integer(c, "capacity") - 1 : cursor;
}

static kz_status validate(const kz_case *c) {
    if (kz_integer(c, "batch") > kz_integer(c, "capacity"))
        return kz_fail(KZ_BAD_INPUT, "batch is at most the capacity, %" PRId64,
                       kz_integer(c, "capacity"));
    return KZ_OK;
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"amounts", KZ_U32, KZ_SHAPE(kz_integer(c, "batch")), KZ_IN});
    kz_add_view(l, (kz_view){"ring", KZ_U32, KZ_SHAPE(kz_integer(c, "capacity")), KZ_IN_OUT});
    kz_add_view(l, (kz_view){"direction", KZ_F32, KZ_SHAPE(2), KZ_OUT, KZ_PROPERTY});
    if (kz_integer(c, "sum"))
        kz_add_view(l, (kz_view){"total", KZ_I64, KZ_SHAPE(1), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 12 * kz_integer(c, "batch")};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_fill_bits(inputs, "amounts", c->seed);
    kz_fill_bits(inputs, "ring", c->seed);
    uint32_t *ring = kz_data(inputs, "ring");
    for (int64_t i = 0, capacity = kz_integer(c, "capacity"); i < capacity; i++)
        ring[i] &= ~LEDGER_MARK;
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    return cursor_of(c) < kz_view_of(inputs, "ring")->count
               ? KZ_OK
               : kz_fail(KZ_BAD_INPUT, "the cursor is outside the ring");
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_ledger_args *)args =
        (kz_ledger_args){sizeof(kz_ledger_args),      kz_integer(c, "capacity"),
                         kz_integer(c, "batch"),      cursor_of(c),
                         (float)kz_real(c, "scale"),  kz_data(device, "amounts"),
                         kz_data(device, "ring"),     kz_data(device, "total"),
                         kz_data(device, "direction")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const uint32_t *amounts = kz_data(inputs, "amounts");
    uint32_t *ring = kz_data(&expected->want, "ring");
    int64_t *total = kz_data(&expected->want, "total");
    for (int64_t i = 0; i < kz_integer(c, "batch"); i++) {
        int64_t slot = (cursor_of(c) + i) % kz_integer(c, "capacity");
        ring[slot] = (ring[slot] + amounts[i]) | LEDGER_MARK;
        if (total)
            *total += amounts[i];
    }
    return KZ_OK;
}

static kz_status study(const kz_case *c, const kz_buffers *inputs, void **facts) {
    double *length = malloc(sizeof *length);
    if (!length)
        return kz_case_out_of_memory();
    *length = kz_real(c, "scale");
    *facts = length;
    return KZ_OK;
}

static kz_status properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings) {
    double direction[2];
    kz_widen(KZ_F32, kz_data(evidence->outputs, "direction"), 0, 2, direction);
    double length = hypot(direction[0], direction[1]) / *(const double *)evidence->facts;
    kz_require(findings, fabs(length - 1), evidence->precision == KZ_PRECISION_TF32 ? 1e-2 : 1e-6,
               "`direction` has %g of its length", length);
    kz_record(findings, "length", length);
    if (!kz_integer(c, "sum"))
        kz_remark(findings, "nothing was summed");
    return KZ_OK;
}

KZ_OP(ledger, .family = "toy", .summary = "adds to a ring", .axes = axes, .suites = {edge, quick},
      .accepts_tf32 = true, .validate = validate, .layout = layout, .cost = cost,
      .generate = generate, .admit = admit, .bind = bind, .reference = reference, .study = study,
      .properties = properties);
