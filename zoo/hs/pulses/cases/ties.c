/* `values=ties`: x and d at which the trains turn on the last bits of k, of a gain and of a draw.
 * With other values, a kernel that drops a draw's low 8 bits is wrong in one slot of 2^24.
 *
 * The ties are found with the variants' arithmetic. A mistake there could only make them blunt,
 * since the reference judges the trains. */
#include "../../cases.h"
#include "../trains.h"

#include <kzoo/float16.h>

typedef struct {
    kz_hs_pulses_args args;
    int64_t index;
    float xm;
    hs_sample sample;
    kz_hs_source side;
    uint32_t draw;
    int goal; /* a train's length, or a run's */
} search;

/* The least float up to `most` that passes a test which all larger ones pass, or else `most`. */
static float least(const search *s, bool (*passes)(const search *, float), float most) {
    uint32_t low = 0, high = kz_float_bits(most);
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (passes(s, kz_bits_float(middle)))
            high = middle;
        else
            low = middle + 1;
    }
    return kz_bits_float(low);
}

static bool k_passes_goal(const search *s, float dm) {
    return s->args.lr * s->xm * dm / s->args.dw_min > (float)s->goal;
}

static bool fires(const search *s, float value) {
    uint32_t threshold = hs_threshold(&s->sample, s->side, value);
    return s->args.pulse == KZ_HS_STREAM ? hs_run_length(&s->sample, threshold, s->draw) >= s->goal
                                         : s->draw / 2 < threshold;
}

static uint32_t draw_of(const search *s, kz_hs_source source, int64_t line, int slot) {
    return kz_hs_train_draws(s->args.seed, s->args.first_sample + (uint64_t)s->index, source,
                             (uint32_t)line, (uint32_t)slot / 4)
        .word[slot % 4];
}

/* The length at which the start of the d lines' runs lies closest above a change. */
static int closest_length(const search *s) {
    uint32_t draw = draw_of(s, KZ_HS_RUN_START, 0, 0), best = 1;
    for (uint32_t length = 2; length <= s->args.bl; length++)
        if (draw * length / length < draw * best / best)
            best = length;
    return (int)best;
}

/* Line 0 holds the largest value. Each other line lies on one side or the other of a tie with the
 * least of its draws, where a float's steps are finest. */
static void tie_lines(search *s, kz_hs_source side, float *values, int64_t lines) {
    s->side = side;
    for (int64_t line = 1; line < lines; line++) {
        s->draw = draw_of(s, side, line, s->args.pulse == KZ_HS_STREAM ? 0 : 1);
        for (int slot = 2; slot <= s->sample.length && s->args.pulse != KZ_HS_STREAM; slot++)
            s->draw = (uint32_t)kz_min(s->draw, draw_of(s, side, line, slot));
        s->goal = 1;
        float tie = least(s, fires, fabsf(values[0]));
        values[line] = copysignf(line % 2 ? tie : nextafterf(tie, 0), values[line]);
    }
}

void hs_make_ties(const kz_case *c, float *x, float *d) {
    search s = {hs_pulses_settings(c)};
    int64_t x_size = s.args.x_size, d_size = s.args.d_size;
    for (; s.index < s.args.batch && x_size > 0 && d_size > 0;
         s.index++, x += x_size, d += d_size) {
        /* k is the least that gives the length, or the greatest. */
        bool greatest = s.index % 2;
        s.xm = fabsf(x[0]);
        s.goal = closest_length(&s) - !greatest;
        float dm = least(&s, k_passes_goal, FLT_MAX);
        d[0] = copysignf(greatest ? nextafterf(dm, 0) : dm, d[0]);
        s.sample = hs_scale_sample(&s.args, s.index, s.xm, fabsf(d[0]));
        tie_lines(&s, KZ_HS_X_LINE, x, x_size);
        tie_lines(&s, KZ_HS_D_LINE, d, d_size);
    }
}
