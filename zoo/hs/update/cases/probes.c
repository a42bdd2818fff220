/* hs_update's probes. Over a long batch, decay shrinks an early step below the bound, and the bound
 * outgrows a step's last bits. Each probe has trains under which one of those cannot happen, and
 * hs.h gives the bounds that result. Only buffers change, so a probe takes the case's own code
 * path.
 */
#include "../../cases.h"

#include <math.h>

enum { EVERY_STEP = 1, FEW_EVENTS, EVERY_DECAY };

/* Each adds 2^-14 of its noise's deviation to the bound. */
enum { MOST_STEPS = 8192 };

/* A case's own inputs serve up to these: with usual trains, one slot in 16 or so is a decay, so a
 * weight keeps a tenth of its first step. */
enum { FEW_SLOTS = 2048, SLIGHT_DECAY = 32 };

static double decay_of(const kz_case *c) {
    return kz_integer(c, "half_select") ? (float)kz_real(c, "decay") : 1;
}

static bool is_needed(const kz_case *c) {
    double slots = kz_real(c, "batch") * kz_real(c, "bl"), decay = decay_of(c);
    if (kz_integer(c, "x_size") == 0 || kz_integer(c, "d_size") == 0)
        return false;
    return (slots > FEW_SLOTS || slots * (1 - decay) > SLIGHT_DECAY) &&
           (c->probe != EVERY_DECAY || decay < 1);
}

/* The decays after which a weight is still above e^-64, since -ln(decay) <= (1 - decay) / decay,
 * and its bound under a quarter of one more. */
static double most_decays(double decay) {
    return fmin(64 * decay / (1 - decay), (1 - decay) * 0x1p24 / 24);
}

/* ---- Trains ---- */

typedef struct {
    uint32_t *words;
    int64_t lines;
    int64_t period; /* a line takes part in one sample of so many, and its neighbours in the next */
} side;

static int64_t period_for(const kz_case *c, double most_words) {
    int64_t samples = (int64_t)most_words / kz_hs_words(kz_integer(c, "bl"));
    return kz_divide_up(kz_integer(c, "batch"), kz_max(samples, 1));
}

/* A line that takes part has the pulses `fired`, and those of its random bits that are in `kept`.
 * The others have the sign alone. */
static void write_word(side s, int64_t sample, int64_t row, uint32_t kept, uint32_t fired,
                       uint32_t sign) {
    uint32_t *words = s.words + row * s.lines;
    for (int64_t line = 0, turn = sample % s.period; line < s.lines; line++, turn--) {
        words[line] = turn == 0 ? (words[line] & kept) | fired : sign;
        turn += turn == 0 ? s.period : 0;
    }
}

/* With d's lines all of one sign, and x's idle lines of that sign too, an idle cell stays in state
 * 2 and never decays. */
static void write_sample(const kz_case *c, side x, side d, int64_t sample) {
    int64_t bl = kz_integer(c, "bl"), words = kz_hs_words(bl);
    uint32_t bits[KZ_HS_MAX_BL / 32 + 1];
    kz_random_words(c->seed, "slots", sample * words, words, bits);
    for (int64_t word = 0; word < words; word++) {
        uint32_t sign_bit = word == 0, sign = sign_bit & bits[0] >> 31;
        uint32_t count = (uint32_t)kz_min(bl + 1 - 32 * word, 32) - sign_bit;
        uint32_t slot = 1U << (sign_bit + bits[word] % count);
        uint32_t next_slot = 1U << (sign_bit + (bits[word] % count + 1) % count);
        uint32_t all = ~0U >> (32 - count - sign_bit);
        int64_t row = sample * words + word;
        if (c->probe == FEW_EVENTS) {
            write_word(x, sample, row, all, 0, 0);
            write_word(d, sample, row, all, 0, 0);
        } else {
            uint32_t on_d = c->probe == EVERY_STEP ? slot : next_slot & ~slot;
            write_word(x, sample, row, sign_bit, slot, sign);
            write_word(d, sample, row, 0, on_d | sign, 0);
        }
    }
}

static void generate_trains(const kz_case *c, const kz_buffers *inputs) {
    int64_t batch = kz_integer(c, "batch");
    side x = {kz_data(inputs, "x_pulses"), kz_integer(c, "x_size")};
    side d = {kz_data(inputs, "d_pulses"), kz_integer(c, "d_size"), 1};
    if (c->probe == EVERY_STEP) {
        x.period = period_for(c, MOST_STEPS);
    } else if (c->probe == EVERY_DECAY) {
        x.period = period_for(c, most_decays(decay_of(c)) / 3); /* a word gives up to three */
    } else {
        /* The periods have no common factor, so each row meets each column about once. */
        x.period = (int64_t)sqrt((double)batch);
        d.period = x.period + 1;
    }
    kz_fill_bits(inputs, "x_pulses", c->seed);
    kz_fill_bits(inputs, "d_pulses", c->seed);
#pragma omp parallel for schedule(static) if (batch * (x.lines + d.lines) > 1 << 16)
    for (int64_t sample = 0; sample < batch; sample++)
        write_sample(c, x, d, sample);
}

/* ---- Cells ---- */

kz_status hs_update_generate_probe(const kz_case *c, const kz_buffers *inputs) {
    if (!is_needed(c))
        return KZ_UNSUPPORTED;
    /* A clamp forgets what came before it, and a large weight has a large bound. */
    float dw_min = (float)kz_real(c, "dw_min"), step = dw_min * (float)(1 + kz_real(c, "noise"));
    float limit = step * (float)(c->probe == EVERY_STEP ? MOST_STEPS : 256);
    hs_generate_cells(c, inputs, limit, c->probe == EVERY_DECAY ? 1 / limit : dw_min / limit);
    generate_trains(c, inputs);
    /* Unequal steps would carry a weight far from 0. */
    if (c->probe == EVERY_STEP) {
        const float *step_up = kz_data(inputs, "step_up");
        float *step_down = kz_data(inputs, "step_down");
        for (int64_t i = 0, cells = kz_view_of(inputs, "w")->count; i < cells; i++)
            step_down[i] = step_up[i];
    }
    return KZ_OK;
}
