/* hs_properties cpu|gpu: checks what must hold across calls, which no single case can show, for
 * each variant of hs_update and for libkzoo's own choice. Prints a line for each check. */
#include "devices/device.h"

#include <hs/hs.h>
#include <kzoo/harness.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 37, ROWS = 5, CELLS = ROWS * COLUMNS, BATCH = 101, MOST_WORDS = 3 };

static const float dw_min = 0.001F;

/* Every buffer, so that one copy moves them all. */
typedef struct {
    float x[BATCH * COLUMNS], d[BATCH * ROWS];
    uint32_t x_pulses[BATCH * MOST_WORDS * COLUMNS], d_pulses[BATCH * MOST_WORDS * ROWS];
    float step[CELLS], w_min[CELLS], w_max[CELLS], w[CELLS], w_read[CELLS];
    uint8_t state[CELLS];
    uint64_t counts[ROWS * KZ_HS_TRANSITIONS];
} tile;

typedef struct {
    kz_hs_pulses_args pulses;
    kz_hs_update_args update;
} settings;

static kz_device *device;
static tile *on_device;
static const kz_variant *variant; /* libkzoo chooses for the calls that this cannot do */

static void must(kz_status status) {
    if (status == KZ_OK)
        return;
    fprintf(stderr, "%s\n", kz_message());
    exit(status);
}

static void put(const tile *t) {
    if (device->upload)
        must(device->upload(device, on_device, t, sizeof *t));
    else
        *on_device = *t;
}

static void get(tile *t) {
    must(device->wait(device));
    if (device->download)
        must(device->download(device, t, on_device, sizeof *t));
    else
        *t = *on_device;
}

static settings usual(int64_t bl) {
    tile *t = on_device;
    return (settings){{sizeof(kz_hs_pulses_args), COLUMNS, ROWS, .bl = bl, .seed = 7,
                       .lr = (float)bl * dw_min / 9, .dw_min = dw_min, .bl_management = true,
                       .update_management = true, .x_pulses = t->x_pulses, .d_pulses = t->d_pulses},
                      {sizeof(kz_hs_update_args),
                       COLUMNS,
                       ROWS,
                       .bl = bl,
                       .seed = 7,
                       .decay = 0.9F,
                       .noise = 0.3F,
                       .dw_min = dw_min,
                       .half_select = true,
                       .track = true,
                       .x_pulses = t->x_pulses,
                       .d_pulses = t->d_pulses,
                       .step_up = t->step,
                       .step_down = t->step,
                       .w_min = t->w_min,
                       .w_max = t->w_max,
                       .w = t->w,
                       .w_read = t->w_read,
                       .state = t->state,
                       .counts = t->counts}};
}

static void make_tile(tile *t) {
    uint32_t bits[BATCH * (COLUMNS + ROWS) + CELLS], *next = bits;
    kz_random_words(1, "tile", 0, KZ_COUNT(bits), bits);
    memset(t, 0, sizeof *t);
    for (int i = 0; i < BATCH * COLUMNS; i++)
        t->x[i] = kz_bell(*next++);
    for (int i = 0; i < BATCH * ROWS; i++)
        t->d[i] = kz_bell(*next++);
    for (int i = 0; i < CELLS; i++) {
        t->step[i] = dw_min;
        t->w_min[i] = -1000;
        t->w_max[i] = 1000;
        t->w[i] = t->w_read[i] = 0.1F * kz_bell(*next++);
        t->state[i] = KZ_HS_FRESH_STATE;
    }
}

/* The calls that the variant under test made itself, and did not leave to the dispatcher. */
static int own_launches;

static void update(const kz_hs_update_args *args) {
    int64_t knobs[KZ_MAX_KNOBS];
    kz_context context = device->context;
    context.knobs = knobs;
    if (variant)
        kz_default_knobs(variant, knobs);
    bool applies = variant && kz_variant_applies(variant, args, &context) == KZ_OK;
    own_launches += applies || !variant;
    must(applies ? variant->run(args, &context) : kz_hs_update(args, &device->context));
}

/* Both ops, on samples [first, first + count). */
static void feed(settings s, int64_t first, int64_t count) {
    s.pulses.batch = s.update.batch = count;
    s.pulses.first_sample = s.update.first_sample = (uint64_t)first;
    s.pulses.x = on_device->x + first * COLUMNS;
    s.pulses.d = on_device->d + first * ROWS;
    must(kz_hs_pulses(&s.pulses, &device->context));
    update(&s.update);
}

/* A new tile takes the batch in calls of these sizes, which end with 0. */
static void train(tile *t, settings s, const int *sizes) {
    make_tile(t);
    put(t);
    for (int first = 0; *sizes; first += *sizes++)
        feed(s, first, *sizes);
    get(t);
}

/* To a hundredth of a step: a variant may round a run of decays once, or once in each call. */
static bool agree(const float *a, const float *b) {
    for (int i = 0; i < CELLS; i++)
        if (!(fabsf(a[i] - b[i]) <= dw_min / 100))
            return false;
    return true;
}

static const int whole[] = {BATCH, 0};

static bool the_worked_example(void) {
    tile t;
    make_tile(&t);
    t.w[0] = 1;
    t.step[0] = 0.1F;
    t.x_pulses[0] = 1 << 2 | 1 << 3;
    t.d_pulses[0] = 1 << 1 | 1 << 3;
    kz_hs_update_args args = usual(3).update;
    args.x_size = args.d_size = args.batch = 1;
    args.decay = 0.5F;
    args.noise = 0;
    put(&t);
    update(&args);
    get(&t);
    const uint64_t counts[KZ_HS_TRANSITIONS] = {[1] = 1, [4] = 1};
    return fabsf(t.w[0] - 0.15F) < 1e-7F && t.state[0] == 0 &&
           memcmp(t.counts, counts, sizeof counts) == 0;
}

static bool calls_of_any_sizes_equal_one_batch(void) {
    static const int splits[][8] = {{1, 100}, {100, 1}, {32, 1, 1, 33, 2, 31, 1}};
    static const int64_t lengths[] = {1, 31, 32, 33, 64};
    bool equal = true;
    for (int i = 0; i < KZ_COUNT(lengths) * 4; i++) {
        settings s = usual(lengths[i / 4]);
        s.pulses.pulse = i % 2 ? KZ_HS_STREAM : KZ_HS_STOCHASTIC;
        s.update.write_noise = i % 4 < 2 ? 0 : 3;
        s.update.decay = 0.999F; /* so that the end remembers the start */
        tile one, many;
        train(&one, s, whole);
        for (int split = 0; split < KZ_COUNT(splits); split++) {
            train(&many, s, splits[split]);
            equal = equal && agree(one.w, many.w) && agree(one.w_read, many.w_read) &&
                    memcmp(one.state, many.state, sizeof one.state) == 0 &&
                    memcmp(one.counts, many.counts, sizeof one.counts) == 0;
        }
    }
    return equal;
}

static bool a_decay_of_1_gives_the_plain_update(void) {
    settings s = usual(31);
    tile decayed, kept, plain;
    train(&decayed, s, whole);
    s.update.decay = 1;
    train(&kept, s, whole);
    s.update.half_select = false;
    train(&plain, s, whole);
    return agree(kept.w, plain.w) && !agree(decayed.w, plain.w);
}

/* A cell's steps in a sample, n on average, have a variance of at most n, or bl n in streams, and
 * their noise adds 0.09 n. Each cell's mean must be within 5 standard errors, and a step or so. */
static bool the_mean_is_the_gradient_step(void) {
    enum { SEEDS = 400 };
    bool near = true;
    for (int i = 0; i < 8; i++) {
        settings s = usual(i % 2 ? 31 : 64);
        s.pulses.pulse = i / 2 % 2 ? KZ_HS_STREAM : KZ_HS_STOCHASTIC;
        s.pulses.bl_management = s.pulses.update_management = i / 4;
        s.update.decay = 1;
        tile before, after;
        make_tile(&before);
        put(&before);
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            s.pulses.seed = s.update.seed = seed;
            feed(s, 0, 1);
        }
        get(&after);
        double along = 0, squared = 0;
        for (int row = 0, cell = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++, cell++) {
                double want = -s.pulses.lr * before.d[row] * before.x[column] / dw_min;
                double got = (after.w[cell] - before.w[cell]) / dw_min / SEEDS;
                double variance = fabs(want) * (0.09 + (double)(s.pulses.pulse ? s.pulses.bl : 1));
                near = near && fabs(got - want) < 5 * sqrt(variance / SEEDS) + 1.5 / SEEDS;
                along += got * want;
                squared += want * want;
            }
        near = near && fabs(along / squared - 1) < 0.05;
    }
    return near;
}

static bool write_noise_needs_no_step_noise_and_spares_w(void) {
    settings s = usual(31);
    s.update.noise = 0;
    tile quiet, noisy;
    train(&quiet, s, whole);
    s.update.write_noise = 10;
    train(&noisy, s, whole);
    double squares = 0;
    for (int i = 0; i < CELLS; i++)
        squares += pow((noisy.w_read[i] - noisy.w[i]) / (10 * dw_min), 2) / CELLS;
    return agree(quiet.w, noisy.w) && squares > 0.6 && squares < 1.5;
}

static bool check_all(const char *name) {
#define CHECK(function)                                                                            \
    {                                                                                              \
        #function, function                                                                        \
    }
    static const struct {
        const char *name;
        bool (*holds)(void);
    } checks[] = {CHECK(the_worked_example), CHECK(calls_of_any_sizes_equal_one_batch),
                  CHECK(a_decay_of_1_gives_the_plain_update), CHECK(the_mean_is_the_gradient_step),
                  CHECK(write_noise_needs_no_step_noise_and_spares_w)};
    bool all = true;
    for (int i = 0; i < KZ_COUNT(checks); i++) {
        bool holds = checks[i].holds();
        const char *passed = own_launches ? "ok" : "skip";
        printf("%s %s %s\n", holds ? passed : "FAILED", name, checks[i].name);
        own_launches = 0;
        all = all && holds;
    }
    return all;
}

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "gpu") != 0))
        must(kz_fail(KZ_BAD_INPUT, "usage: hs_properties cpu|gpu"));
    must(strcmp(argv[1], "cpu") == 0 ? kz_open_cpu(&device) : kz_open_gpu(0, &device));
    must(device->allocate(device, sizeof *on_device, (void **)&on_device));
    bool all = check_all("libkzoo");
    for (int i = 0; i < kz_zoo.variant_count; i++) {
        variant = kz_zoo.variants[i].variant;
        if (strcmp(variant->op, "hs_update") == 0 && variant->device == device->info.kind &&
            variant->role != KZ_MUTANT)
            all = check_all(variant->name) && all;
    }
    device->release(device, on_device);
    return all ? 0 : 1;
}
