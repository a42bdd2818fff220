/* An op for the tests of the timer: y = the sum of `count` floats. Its variants are right, and take
 * the time that they choose. They sleep for longer than a busy machine keeps a process waiting. */
#include <kzoo/op.h>

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    size_t size;
    int64_t count;
    const float *x;
    float *y;
} kz_total_args;

static const kz_axis axes[] = {
    {"count", "100", "elements", .min = 1, .max = 1 << 28},
    {"lead", "0", "1: all but the first element are zeros, which `cost` overlooks", .max = 1},
    {"fixed", "0", "1: the inputs ignore the seed", .max = 1},
    {0}};
static const char *const edge[] = {"count=1,33", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"x", KZ_F32, KZ_SHAPE(kz_integer(c, "count")), KZ_IN});
    kz_add_view(l, (kz_view){"y", KZ_F32, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 4 * kz_integer(c, "count") + 4};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_fill(inputs, "x", kz_integer(c, "fixed") ? 0 : c->seed, kz_bell);
    if (kz_integer(c, "lead"))
        memset((float *)kz_data(inputs, "x") + 1, 0, (size_t)(kz_integer(c, "count") - 1) * 4);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_total_args *)args = (kz_total_args){sizeof(kz_total_args), kz_integer(c, "count"),
                                             kz_data(device, "x"), kz_data(device, "y")};
}

static double sum_of(const float *x, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += x[i];
    return sum;
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    *(kz_bounded *)kz_data(&expected->want, "y") =
        (kz_bounded){sum_of(kz_data(inputs, "x"), kz_integer(c, "count")), 1e-3};
    return KZ_OK;
}

KZ_OP(total, .family = "toy", .summary = "sums floats", .axes = axes, .suites = {edge},
      .layout = layout, .cost = cost, .generate = generate, .bind = bind, .reference = reference);

typedef const kz_total_args *total;

enum { WORK_US = 30000, MOST_KEYS = 1024 };

static kz_status right(total args, const kz_context *context) {
    *args->y = (float)sum_of(args->x, args->count);
    return KZ_OK;
}

static kz_status after(int microseconds, total args) {
    if (microseconds > 0)
        usleep((useconds_t)microseconds);
    return right(args, NULL);
}

/* ---- Times that are not real ---- */

static double key_of(total args) {
    return sum_of(args->x, args->count);
}

static int count_sight(total args) {
    static struct {
        double key;
        int sights;
    } seen[MOST_KEYS];
    int i = 0;
    while (i < MOST_KEYS - 1 && seen[i].sights && seen[i].key != key_of(args))
        i++;
    seen[i].key = key_of(args);
    return ++seen[i].sights;
}

static const kz_knob knobs[] = {{"sight", 1, 1, 5, 1, "from which the result is kept"},
                                {"twin", 0, 0, 2, 1, "changes nothing"},
                                {0}};

static kz_status in_memory(total args, const kz_context *context) {
    return after(count_sight(args) > context->knobs[0] ? 0 : WORK_US, args);
}

static kz_status on_disk(total args, const kz_context *context) {
    char name[64];
    snprintf(name, sizeof name, "kept_%a", key_of(args));
    int file = open(name, O_CREAT | O_EXCL, 0600);
    if (file >= 0)
        close(file);
    return after(file < 0 ? 0 : WORK_US, args);
}

/* It never learns anything more, so the same new inputs are slow twice. */
static kz_status first_only(total args, const kz_context *context) {
    static double key;
    key = key == 0 ? key_of(args) : key;
    return after(key == key_of(args) ? 0 : WORK_US, args);
}

static kz_status half_kept(total args, const kz_context *context) {
    return after(count_sight(args) > 1 ? WORK_US : 19 * WORK_US / 10, args);
}

static kz_status reads_one(total args, const kz_context *context) {
    *args->y = *args->x;
    return KZ_OK;
}

/* ---- A real time that follows the data ---- */

static kz_status skips_zeros(total args, const kz_context *context) {
    return after(*args->x == 0 ? 0 : WORK_US / 3, args);
}

/* It is quick on the first inputs that it sees, and on any that are nearly the same. */
static kz_status lucky(total args, const kz_context *context) {
    static float easy;
    easy = easy == 0 ? *args->x : easy;
    return after(fabsf(*args->x / easy - 1) < 1e-3F ? 0 : WORK_US / 3, args);
}

/* ---- Bits that vary ---- */

static const kz_knob slips[] = {{"slip", 0, 0, 99, 1, "the launch that is just outside the bound"},
                                {0}};

static kz_status wanders(total args, const kz_context *context) {
    static int launches;
    right(args, context);
    launches++;
    *args->y += launches == context->knobs[0] ? 1.1e-3F : 9e-4F * sinf((float)launches);
    return KZ_OK;
}

static kz_status wrong_on_some(total args, const kz_context *context) {
    static float own;
    own = own == 0 ? *args->x : own;
    right(args, context);
    *args->y += (float)(*args->x != own);
    return KZ_OK;
}

KZ_VARIANT(total, cpu, .role = KZ_CPU, .run = right, .deterministic = true);
KZ_VARIANT(total, in_memory, .role = KZ_MUTANT, .run = in_memory, .knobs = knobs);
KZ_VARIANT(total, on_disk, .role = KZ_MUTANT, .run = on_disk);
KZ_VARIANT(total, first_only, .role = KZ_MUTANT, .run = first_only);
KZ_VARIANT(total, half_kept, .role = KZ_MUTANT, .run = half_kept);
KZ_VARIANT(total, reads_one, .role = KZ_MUTANT, .run = reads_one);
KZ_VARIANT(total, skips_zeros, .role = KZ_MUTANT, .run = skips_zeros);
KZ_VARIANT(total, lucky, .role = KZ_MUTANT, .run = lucky);
KZ_VARIANT(total, wanders, .role = KZ_MUTANT, .run = wanders, .knobs = slips);
KZ_VARIANT(total, wrong_on_some, .role = KZ_MUTANT, .run = wrong_on_some);
