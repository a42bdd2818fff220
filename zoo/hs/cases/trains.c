/* The rules, buffers and values of pulse trains, for both descriptors. */
#include "../cases.h"

#include <hs_draws.h>
#include <math.h>

const char *const hs_pulse_types[] = {
    [KZ_HS_STOCHASTIC] = "stochastic", [KZ_HS_STREAM] = "stream", NULL};
const char *const hs_value_kinds[] = {"typical", "hard", "ties", NULL};

/* Generators avoid libm's logarithm, whose last bit differs between machines. */
static double plain_log2(double value) {
    int exponent;
    double mantissa = frexp(value, &exponent), z = (mantissa - 1) / (mantissa + 1), sum = 0;
    for (int odd = 15; odd > 0; odd -= 2)
        sum = sum * z * z + 1.0 / odd;
    return exponent + 2 * z * sum / M_LN2;
}

/* A fit to the mean of the largest magnitude among `count` normal draws: 3.26 for 512. */
static double expected_largest(double count) {
    return count < 4 ? 1 : sqrt(1.3 * plain_log2(count) - 1.1);
}

static float learning_rate(const kz_case *c) {
    if (kz_real(c, "lr") != KZ_AUTO)
        return (float)kz_real(c, "lr");
    double xm = expected_largest(kz_real(c, "batch") * kz_real(c, "x_size"));
    double dm = expected_largest(kz_real(c, "batch") * kz_real(c, "d_size"));
    return (float)(kz_real(c, "bl") * kz_real(c, "dw_min") / (xm * dm));
}

kz_hs_pulse_rules hs_pulse_rules(const kz_case *c) {
    return (kz_hs_pulse_rules){.x_size = kz_integer(c, "x_size"),
                               .d_size = kz_integer(c, "d_size"),
                               .batch = kz_integer(c, "batch"),
                               .bl = kz_integer(c, "bl"),
                               .seed = c->seed,
                               .first_sample = (uint64_t)kz_integer(c, "first_sample"),
                               .lr = learning_rate(c),
                               .dw_min = (float)kz_real(c, "dw_min"),
                               .stream = kz_is(c, "pulse", "stream"),
                               .bl_management = kz_integer(c, "bl_management"),
                               .update_management = kz_integer(c, "update_management")};
}

kz_hs_pulses_args hs_pulses_settings(const kz_case *c) {
    kz_hs_pulse_rules rules = hs_pulse_rules(c);
    return (kz_hs_pulses_args){.size = sizeof(kz_hs_pulses_args),
                               .x_size = rules.x_size,
                               .d_size = rules.d_size,
                               .batch = rules.batch,
                               .bl = rules.bl,
                               .seed = rules.seed,
                               .first_sample = rules.first_sample,
                               .lr = rules.lr,
                               .dw_min = rules.dw_min,
                               .pulse = (kz_hs_pulse)kz_integer(c, "pulse"),
                               .bl_management = rules.bl_management,
                               .update_management = rules.update_management};
}

/* The mean of |x d| is 2 / pi, and a sample's largest change is cut to bl steps. Of other values,
 * little can be promised. */
double hs_expected_steps(const kz_case *c) {
    double largest =
        expected_largest(kz_real(c, "x_size")) * expected_largest(kz_real(c, "d_size"));
    double rate = fmin(learning_rate(c) / kz_real(c, "dw_min"), kz_real(c, "bl") / largest);
    return kz_is(c, "values", "typical") ? kz_real(c, "batch") * rate * M_2_PI : 0;
}

void hs_add_trains(const kz_case *c, kz_layout *layout, kz_access access) {
    int64_t batch = kz_integer(c, "batch"), words = kz_hs_words(kz_integer(c, "bl"));
    kz_add_view(layout, (kz_view){"x_pulses", KZ_U32,
                                  KZ_SHAPE(batch, words, kz_integer(c, "x_size")), access});
    kz_add_view(layout, (kz_view){"d_pulses", KZ_U32,
                                  KZ_SHAPE(batch, words, kz_integer(c, "d_size")), access});
}

static float normal(uint32_t bits) {
    double u = kz_hs_uniform(bits);
    return (float)kz_hs_normal_reference(u, plain_log2(1 - u * u));
}

/* Hard samples take these scales for x and d in turn: zero vectors, k below 1 and above bl, a k
 * that overflows or underflows, a ratio that overflows, and subnormals. */
static const float hard_scales[][2] = {
    {1, 1},         {0, 1},           {1, 0},          {0, 0},          {0.05F, 0.1F},  {30, 2},
    {1e30F, 1e30F}, {1e-30F, 1e-30F}, {1e25F, 1e-25F}, {1e-40F, 1e37F}, {1e37F, 1e-42F}};

static void generate_side(const kz_case *c, int side, int64_t lines, float *values) {
    enum { PIECE = 1024 };
    int64_t count = kz_integer(c, "batch") * lines, before = kz_integer(c, "first_sample");
    bool hard = kz_is(c, "values", "hard");
#pragma omp parallel for schedule(static) if (count > 16 * PIECE)
    for (int64_t first = 0; first < count; first += PIECE) {
        uint32_t bits[PIECE];
        int64_t taken = kz_min(PIECE, count - first);
        kz_random_words(c->seed, side == 0 ? "x" : "d", first, taken, bits);
        for (int64_t i = 0; i < taken; i++) {
            float value = normal(bits[i]);
            /* One hard value in eight is a zero, of either sign. */
            if (hard && bits[i] % 8 == 0)
                value *= 0;
            else if (hard)
                value *= hard_scales[(before + (first + i) / lines) % KZ_COUNT(hard_scales)][side];
            values[first + i] = value;
        }
    }
}

void hs_generate_values(const kz_case *c, float *x, float *d) {
    generate_side(c, 0, kz_integer(c, "x_size"), x);
    generate_side(c, 1, kz_integer(c, "d_size"), d);
    if (kz_is(c, "values", "ties"))
        hs_make_ties(c, x, d);
}
