/* hs_pulses as the harness sees it. hs.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>
#include <math.h>

static const kz_axis axes[] = {HS_TRAIN_AXES, {0}};

#define BOTH_TYPES " pulse=stochastic,stream"

static const char *const edge[] = {
    "x_size=0,5 d_size=0,3 batch=0,2",
    "x_size=37 d_size=70 batch=1,5 bl=1,2,31,32,33,63,64,127,1023" BOTH_TYPES,
    "x_size=1,32,255,1025 d_size=1,257 batch=3 offset=0,1",
    "x_size=45 d_size=19 batch=23 bl=31,64 values=hard bl_management=0,1"
    " update_management=0,1" BOTH_TYPES,
    "x_size=33 d_size=31 batch=4 bl=31,64 lr=0,1e-5,1 update_management=0,1" BOTH_TYPES,
    "x_size=33 d_size=31 batch=100 first_sample=1,4294967290" BOTH_TYPES,
    "x_size=33 d_size=31 batch=9 first_sample=4503599627370490" BOTH_TYPES,
    "x_size=45 d_size=19 batch=11 values=hard lr=1e-40,1e12 dw_min=1e-12,1e6",
    "x_size=45 d_size=19 batch=40 values=ties update_management=0,1" BOTH_TYPES,
    /* The start of a stream comes close to a tie in few samples, and at few lengths. */
    "x_size=2 d_size=4 batch=1000 bl=1023 values=ties pulse=stream",
    "x_size=70001 d_size=300 batch=1", "x_size=2 d_size=1 batch=70001 bl=3", NULL};

static const char *const quick[] = {"batch=1,64,1024", "x_size=4096 d_size=4096 batch=1,16",
                                    "pulse=stream", NULL};

static const char *const full[] = {"batch=8,128", "x_size=784 d_size=256 batch=1,8,64,128",
                                   "batch=1,64 bl=127" BOTH_TYPES, NULL};

static const char *const huge[] = {"x_size=40000 d_size=512 batch=1700 bl=1023 pulse=stream", NULL};

static const char *const cpu[] = {"batch=1,64", "pulse=stream", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t batch = kz_integer(c, "batch");
    kz_add_view(l, (kz_view){"x", KZ_F32, KZ_SHAPE(batch, kz_integer(c, "x_size")), KZ_IN});
    kz_add_view(l, (kz_view){"d", KZ_F32, KZ_SHAPE(batch, kz_integer(c, "d_size")), KZ_IN});
    hs_add_trains(c, l, KZ_OUT);
}

static kz_cost cost(const kz_case *c) {
    int64_t values = kz_integer(c, "batch") * (kz_integer(c, "x_size") + kz_integer(c, "d_size"));
    return (kz_cost){.bytes = 4 * values * (1 + kz_hs_words(kz_integer(c, "bl"))), .flops = values};
}

/* Among many lines, chance would never put a largest value where a reduction's tail is. */
static void move_largest_last(float *values, int64_t batch, int64_t lines) {
    for (int64_t sample = 0; sample < batch && lines > 0; sample += 3) {
        float *first = values + sample * lines, *largest = first, last = first[lines - 1];
        for (float *value = first; value < first + lines; value++)
            largest = fabsf(*value) > fabsf(*largest) ? value : largest;
        first[lines - 1] = *largest;
        *largest = last;
    }
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    float *x = kz_data(inputs, "x"), *d = kz_data(inputs, "d");
    hs_generate_values(c, x, d);
    if (!kz_is(c, "values", "ties")) {
        move_largest_last(x, kz_integer(c, "batch"), kz_integer(c, "x_size"));
        move_largest_last(d, kz_integer(c, "batch"), kz_integer(c, "d_size"));
    }
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_hs_pulses_args *bound = args;
    *bound = hs_pulses_settings(c);
    bound->x = kz_data(device, "x");
    bound->d = kz_data(device, "d");
    bound->x_pulses = kz_data(device, "x_pulses");
    bound->d_pulses = kz_data(device, "d_pulses");
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    kz_hs_pulses_args args;
    bind(c, inputs, &args);
    /* The host has no outputs yet, and the check only asks that they are somewhere. */
    uint32_t unused;
    args.x_pulses = args.d_pulses = &unused;
    return kz_hs_pulses_check(&args);
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_hs_pulse_rules rules = hs_pulse_rules(c);
    kz_hs_pulses_reference(&rules, kz_data(inputs, "x"), kz_data(inputs, "d"),
                           kz_data(&expected->want, "x_pulses"),
                           kz_data(&expected->want, "d_pulses"));
    return KZ_OK;
}

KZ_OP(hs_pulses, .family = "hs", .summary = "x and d to the pulse trains of a crossbar's lines",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .admit = admit, .bind = bind, .reference = reference);
