/* hs_update as the harness sees it. hs.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>
#include <math.h>

/* ---- Axes and suites ---- */

static const char *const models[] = {[KZ_HS_CONSTANT] = "constant",
                                     [KZ_HS_LINEAR] = "linear",
                                     [KZ_HS_LINEAR_ADDITIVE] = "linear_additive",
                                     NULL};
static const char *const tiles[] = {"used", "fresh", NULL};

static const kz_axis axes[] = {
    HS_TRAIN_AXES,
    {"half_select", "1", "0: the plain update, with no states, decay or counts", .max = 1},
    {"decay", "0.99", "what a change of class multiplies a weight by", .kind = KZ_REAL, .max = 1},
    {"track", "1", "1: count each row's transitions", .max = 1},
    {"model", "constant", "how a step depends on the weight", .kind = KZ_CHOICE, .choices = models},
    {"noise", "0.3", "a step's relative deviation", .kind = KZ_REAL, .max = 100},
    {"write_noise", "0", "the deviation of w_read from w, in steps of dw_min", .kind = KZ_REAL,
     .max = 1e6},
    {"tile", "used", "fresh: every state is 1 and every count 0", .kind = KZ_CHOICE,
     .choices = tiles, .steers = "state counts"},
    {0}};

#define SMALL "x_size=45 d_size=7 "
#define EVERY_MODEL " model=constant,linear,linear_additive"
#define BOTH_WAYS " half_select=1,0"

static const char *const edge[] = {
    "x_size=0,5 d_size=0,3 batch=0,2",
    /* Long batches, whose first samples only the probes can see. */
    "x_size=33 d_size=2 batch=2100 decay=0.99,1", "x_size=33 d_size=2 batch=1024 half_select=0",
    "x_size=33 d_size=2 batch=300 write_noise=1 model=linear",
    /* Long runs of one transition; and more decays in a cell than 16 bits can count. */
    "x_size=33 d_size=2 batch=127,257 lr=1e6",
    "x_size=5 d_size=1 batch=700 bl=1023 bl_management=0 decay=0.99999",
    /* Cells to which nothing happens keep any weight; and a subnormal decay. */
    SMALL "batch=1,2 values=hard lr=0" BOTH_WAYS, SMALL "batch=2 decay=1e-40",
    SMALL "batch=1,9 first_sample=4503599627370490",
    SMALL "batch=1,5 bl=1,31,32,33,64,1023 decay=0.5,1 write_noise=0,2",
    SMALL "batch=35 bl=1,33,64,127" BOTH_WAYS " pulse=stochastic,stream",
    SMALL "batch=1,40 bl=31,33 noise=0,0.3 decay=1" EVERY_MODEL BOTH_WAYS,
    SMALL "batch=1,40 bl=31,33 noise=0,0.3 track=0 model=constant,linear",
    SMALL "batch=1,70 bl=2,31 noise=0,0.3 write_noise=5 model=constant,linear" BOTH_WAYS,
    SMALL "batch=1,23 bl=31,64 values=hard decay=0,0.5,0.99 write_noise=0,1" EVERY_MODEL,
    /* Every slot of every line fires; and then nearly every slot of the d lines alone. */
    "x_size=128 d_size=1 batch=1,63 bl=31,63 lr=1e6 update_management=0,1",
    /* Steps that amplify errors, so that only the clamps keep the bound finite. */
    SMALL "batch=1,70 dw_min=1e6 model=linear,linear_additive noise=0.3,100",
    /* Runs of decays whose product underflows, though the large weight times it does not. */
    SMALL "batch=1 bl=255 values=hard dw_min=1e6 lr=1e6 decay=0.001 bl_management=0",
    SMALL "batch=9 lr=0,1e-5 write_noise=0,1 tile=fresh",
    SMALL "batch=31,32,33,100 first_sample=1,4294967290 decay=1",
    "x_size=1,31,32,33,257,1000 d_size=1,33 batch=1,9 decay=0.5 offset=0,1",
    /* Enough cells for a thread to take several; more rows than a grid has. */
    "x_size=1470 d_size=371 batch=1 bl=9,32 tile=fresh", "x_size=1 d_size=65537 batch=1,4 bl=5",
    NULL};

static const char *const quick[] = {"batch=1,64,1024" BOTH_WAYS,
                                    "x_size=4096 d_size=4096 batch=1,16" BOTH_WAYS,
                                    "noise=0",
                                    "track=0",
                                    "model=linear",
                                    "pulse=stream",
                                    NULL};

static const char *const full[] = {"batch=8,128" BOTH_WAYS,
                                   "x_size=784 d_size=256 batch=1,8,64,128" BOTH_WAYS,
                                   "batch=1,64 bl=127" BOTH_WAYS, "write_noise=1", NULL};

static const char *const huge[] = {"x_size=33000 d_size=33000 batch=1", NULL};

static const char *const cpu[] = {"batch=1,4" BOTH_WAYS, "x_size=128 d_size=128" BOTH_WAYS, NULL};

/* ---- Buffers ---- */

static bool counts_transitions(const kz_case *c) {
    return kz_integer(c, "half_select") && kz_integer(c, "track");
}

static kz_view matrix(const kz_case *c, const char *name, kz_type type, kz_access access) {
    return (kz_view){name, type, KZ_SHAPE(kz_integer(c, "d_size"), kz_integer(c, "x_size")), access,
                     type == KZ_F32 ? KZ_BOUNDED : KZ_EXACT};
}

static void layout(const kz_case *c, kz_layout *l) {
    static const char *const device[] = {"step_up", "step_down", "w_min",
                                         "w_max",   "slope_up",  "slope_down"};
    hs_add_trains(c, l, KZ_IN);
    for (int i = 0; i < (kz_is(c, "model", "constant") ? 4 : 6); i++)
        kz_add_view(l, matrix(c, device[i], KZ_F32, KZ_IN));
    kz_add_view(l, matrix(c, "w", KZ_F32, KZ_IN_OUT));
    if ((float)kz_real(c, "write_noise") > 0)
        kz_add_view(l, matrix(c, "w_read", KZ_F32, KZ_IN_OUT));
    if (kz_integer(c, "half_select"))
        kz_add_view(l, matrix(c, "state", KZ_U8, KZ_IN_OUT));
    if (counts_transitions(c))
        kz_add_view(l, (kz_view){"counts", KZ_U64,
                                 KZ_SHAPE(kz_integer(c, "d_size"), KZ_HS_TRANSITIONS), KZ_IN_OUT});
}

/* A kernel need not touch a cell that has no pulses, so where there are few, only that share of the
 * tile counts. From a step a cell, nearly every sector holds one that changes. In the plain update,
 * an empty word on one side excuses the other's.
 *
 * How much arithmetic there is depends on the trains, and little of it is floating point. */
static kz_cost cost(const kz_case *c) {
    enum { MANY_LINES = 32 };
    int64_t rows = kz_integer(c, "d_size"), columns = kz_integer(c, "x_size");
    int64_t batch = kz_integer(c, "batch"), words = kz_hs_words(kz_integer(c, "bl"));
    int64_t cell_bytes = 24 + (kz_is(c, "model", "constant") ? 0 : 8) +
                         ((float)kz_real(c, "write_noise") > 0 ? 4 : 0) +
                         2 * kz_integer(c, "half_select");
    int64_t row_bytes =
        counts_transitions(c) && columns >= MANY_LINES ? 2 * 8 * KZ_HS_TRANSITIONS : 0;
    double share = fmin(hs_expected_steps(c), 1);
    int64_t lines = kz_min(rows, columns);
    bool is_busy = share == 1 && words == 1 && lines >= MANY_LINES;
    if (lines > 0 && (is_busy || kz_integer(c, "half_select")))
        lines = rows + columns;
    double tile_bytes = columns ? share * (double)(rows * (columns * cell_bytes + row_bytes)) : 0;
    return (kz_cost){.bytes = (int64_t)tile_bytes + 4 * batch * words * lines,
                     .host_bytes = 4 * batch * (rows + columns)};
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_hs_update_args *)args =
        (kz_hs_update_args){.size = sizeof(kz_hs_update_args),
                            .x_size = kz_integer(c, "x_size"),
                            .d_size = kz_integer(c, "d_size"),
                            .batch = kz_integer(c, "batch"),
                            .bl = kz_integer(c, "bl"),
                            .seed = c->seed,
                            .first_sample = (uint64_t)kz_integer(c, "first_sample"),
                            .decay = (float)kz_real(c, "decay"),
                            .noise = (float)kz_real(c, "noise"),
                            .write_noise = (float)kz_real(c, "write_noise"),
                            .dw_min = (float)kz_real(c, "dw_min"),
                            .model = (kz_hs_model)kz_integer(c, "model"),
                            .half_select = kz_integer(c, "half_select"),
                            .track = kz_integer(c, "track"),
                            .x_pulses = kz_data(device, "x_pulses"),
                            .d_pulses = kz_data(device, "d_pulses"),
                            .step_up = kz_data(device, "step_up"),
                            .step_down = kz_data(device, "step_down"),
                            .w_min = kz_data(device, "w_min"),
                            .w_max = kz_data(device, "w_max"),
                            .slope_up = kz_data(device, "slope_up"),
                            .slope_down = kz_data(device, "slope_down"),
                            .w = kz_data(device, "w"),
                            .w_read = kz_data(device, "w_read"),
                            .state = kz_data(device, "state"),
                            .counts = kz_data(device, "counts")};
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    kz_hs_update_args args;
    bind(c, inputs, &args);
    return kz_hs_update_check(&args);
}

/* ---- The reference ---- */

static kz_hs_reference_cell cell_at(const kz_hs_update_args *in, int64_t row, int64_t column) {
    int64_t i = row * in->x_size + column;
    return (kz_hs_reference_cell){.row = row,
                                  .column = column,
                                  .step_up = in->step_up[i],
                                  .step_down = in->step_down[i],
                                  .slope_up = in->slope_up ? in->slope_up[i] : 0,
                                  .slope_down = in->slope_down ? in->slope_down[i] : 0,
                                  .w_min = in->w_min[i],
                                  .w_max = in->w_max[i],
                                  .w = in->w[i],
                                  .w_read = in->w_read ? in->w_read[i] : 0,
                                  .state = in->state ? in->state[i] : 0};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    enum { PIECE = 128 }; /* cells, which stay in L1 for the whole batch */
    kz_hs_update_args in;
    bind(c, inputs, &in);
    const kz_hs_update_rules rules = {.x_size = in.x_size,
                                      .d_size = in.d_size,
                                      .batch = in.batch,
                                      .bl = in.bl,
                                      .seed = in.seed,
                                      .first_sample = in.first_sample,
                                      .decay = in.decay,
                                      .noise = in.noise,
                                      .write_deviation = (double)in.write_noise * in.dw_min,
                                      .half_select = in.half_select,
                                      .additive = in.model == KZ_HS_LINEAR_ADDITIVE,
                                      .x_pulses = in.x_pulses,
                                      .d_pulses = in.d_pulses};
    kz_bounded *w = kz_data(&expected->want, "w"), *w_read = kz_data(&expected->want, "w_read");
    uint8_t *state = kz_data(&expected->want, "state");
    uint64_t *counts = kz_data(&expected->want, "counts");
#pragma omp parallel for schedule(guided) if (in.d_size * in.x_size > 1024)
    for (int64_t row = 0; row < in.d_size; row++) {
        uint64_t row_counts[KZ_HS_TRANSITIONS] = {0};
        for (int64_t first = 0; first < in.x_size; first += PIECE) {
            kz_hs_reference_cell cells[PIECE];
            int64_t count = kz_min(PIECE, in.x_size - first);
            for (int64_t i = 0; i < count; i++)
                cells[i] = cell_at(&in, row, first + i);
            kz_hs_cells_reference(&rules, cells, count, row_counts);
            for (int64_t i = 0, at = row * in.x_size + first; i < count; i++, at++) {
                w[at] = (kz_bounded){.want = cells[i].w, .error = cells[i].w_error};
                if (w_read)
                    w_read[at] =
                        (kz_bounded){.want = cells[i].w_read, .error = cells[i].w_read_error};
                if (state)
                    state[at] = (uint8_t)cells[i].state;
            }
        }
        for (int i = 0; counts && i < KZ_HS_TRANSITIONS; i++)
            counts[row * KZ_HS_TRANSITIONS + i] += row_counts[i];
    }
    return KZ_OK;
}

KZ_OP(hs_update, .family = "hs", .summary = "pulse trains to weights, with half-select decay",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .probes = HS_PROBES, .layout = layout,
      .cost = cost, .traffic_follows_data = true, .generate = hs_update_generate,
      .reconcile = hs_update_reconcile, .admit = admit, .bind = bind, .reference = reference);
