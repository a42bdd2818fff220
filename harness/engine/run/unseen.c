/* Noise only ever lengthens a sample, so every comparison here is with the quickest of several. */
#include "run/unseen.h"

#include "verify/verifier.h"

#include <math.h>

enum {
    UNSEEN_SETS = 16,
    KNOWN_SAMPLES = 3,    /* of inputs that the variant has already been timed on */
    LEARNING_SAMPLES = 8, /* of inputs that a cache has yet to take in */
    PROOFS = 3
};

static bool is_longer(double us, double than_us) {
    return us > 1.2 * than_us + 1;
}

/* Up to this, a CPU's branch predictor can gain as much by learning a small input. */
static bool is_much_longer(double us, double than_us) {
    return us > 2 * than_us + 50;
}

bool kz_seems_to_remember(const kz_trial *trial, const kz_timing *timing) {
    return is_longer(trial->sample_us, timing->summary.median);
}

static kz_input_set fresh(kz_set_kind kind) {
    return (kz_input_set){kind, .entropy = kz_draw_entropy()};
}

typedef struct {
    kz_trial *trial;
    kz_mode mode;
    kz_set_kind unseen;
    double median_us;
} suspect;

/* Every sample takes the same steps, from making the inputs to judging the outputs. A trial that
 * has ended takes no time, which ends every search below. */
static kz_status take_sample(const suspect *s, kz_input_set inputs, double *us) {
    kz_trial *trial = s->trial;
    if (trial->verdict == KZ_PASS)
        KZ_TRY(
            kz_verify(trial->state->verifier, (kz_round){inputs, .as_sample = true,
                                                         .hot = s->mode == KZ_HOT, .only = trial}));
    *us = trial->verdict == KZ_PASS ? trial->sample_us : 0;
    return KZ_OK;
}

/* It stops once a sample is as quick as the median. */
static kz_status quickest_of(const suspect *s, kz_input_set inputs, int samples, double *quickest) {
    *quickest = INFINITY;
    for (int sample = 0; sample < samples && is_longer(*quickest, s->median_us); sample++) {
        double us;
        KZ_TRY(take_sample(s, inputs, &us));
        *quickest = fmin(*quickest, us);
    }
    return KZ_OK;
}

/* The time that new inputs are held to: the median, unless these steps cost more even on inputs
 * that were seen. */
static kz_status find_baseline(const suspect *s, double *baseline) {
    KZ_TRY(quickest_of(s, (kz_input_set){KZ_OWN_SET}, KNOWN_SAMPLES, baseline));
    if (!is_longer(*baseline, s->median_us))
        *baseline = s->median_us;
    return KZ_OK;
}

/* Only the same inputs, slow and then quick, rule out a kernel whose time follows its data. */
static kz_status look_for_proof(const suspect *s) {
    double first = 0, again = 0;
    for (int proof = 0; proof < PROOFS; proof++) {
        kz_input_set inputs = fresh(s->unseen);
        KZ_TRY(take_sample(s, inputs, &first));
        KZ_TRY(quickest_of(s, inputs, LEARNING_SAMPLES, &again));
        if (!is_much_longer(first, again))
            return KZ_OK;
    }
    kz_set_message("remembers its results: it takes %.1f us on new inputs, and %.1f us when they "
                   "come again",
                   first, again);
    kz_end_trial(s->trial, KZ_FAIL);
    return KZ_OK;
}

static void retime(kz_trial *trial, kz_timing *timing, const float *samples) {
    char *detail = trial->findings.detail;
    kz_append(detail, sizeof trial->findings.detail,
              "%stimed on new inputs, as it takes only %.1f us on ones that it has seen",
              detail[0] ? "; " : "", timing->summary.median);
    for (timing->count = 0; timing->count < UNSEEN_SETS; timing->count++)
        timing->samples[timing->count] = samples[timing->count];
    timing->summary = kz_summarize(timing->samples, timing->count);
}

kz_status kz_time_on_unseen(kz_trial *trial, kz_mode mode, kz_set_kind unseen, kz_timing *timing,
                            bool *remembers) {
    const suspect s = {trial, mode, unseen, timing->summary.median};
    float samples[UNSEEN_SETS];
    double baseline, quickest = INFINITY;
    *remembers = false;
    KZ_TRY(find_baseline(&s, &baseline));
    for (int set = 0; set < UNSEEN_SETS; set++) {
        double us;
        KZ_TRY(take_sample(&s, fresh(unseen), &us));
        if (!is_longer(us, baseline))
            return KZ_OK;
        samples[set] = (float)us;
        quickest = fmin(quickest, us);
    }
    if (is_much_longer(quickest, baseline))
        KZ_TRY(look_for_proof(&s));
    /* The case's own inputs may just be easier than others, and then they are so when nudged. */
    double nudged_us = INFINITY;
    for (int set = 0;
         set < KNOWN_SAMPLES && unseen != KZ_NUDGED_SET && is_longer(nudged_us, baseline); set++)
        KZ_TRY(take_sample(&s, fresh(KZ_NUDGED_SET), &nudged_us));
    *remembers = trial->verdict != KZ_PASS || is_longer(nudged_us, baseline);
    if (*remembers && trial->verdict == KZ_PASS)
        retime(trial, timing, samples);
    return KZ_OK;
}
