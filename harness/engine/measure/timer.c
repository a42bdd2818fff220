#include "measure/timer.h"

#include "support/host.h"

#include <math.h>

const char *const kz_mode_names[] = {"cold", "hot", NULL};

enum {
    SETTLED_SAMPLES = 50, /* fewer can agree by luck, and then two runs do not */
    CHECK_EVERY = 10,     /* rounds, since each check sorts */
    MOST_EXPIRIES = 2     /* one may be the host losing its time slice */
};

static const double wanted_precision = 0.005, warm_up_seconds = 0.02, sensing_seconds = 0.05;

double kz_quickest(const kz_timing *timing) {
    double quickest = INFINITY;
    for (int i = 0; i < timing->count; i++)
        quickest = fmin(quickest, timing->samples[i]);
    return quickest;
}

static kz_status prepare(kz_timed *timed) {
    return timed->prepare ? timed->prepare(timed->closure) : KZ_OK;
}

static kz_status finish(kz_device *device, kz_timed *timed) {
    KZ_TRY(device->wait(device));
    return timed->finish ? timed->finish(timed->closure) : KZ_OK;
}

static kz_status launch_untimed(kz_device *device, kz_timed *timed) {
    KZ_TRY(prepare(timed));
    KZ_TRY(timed->launch(timed->closure));
    return finish(device, timed);
}

static kz_status queue_timed(kz_device *device, kz_timed *timed, double *enqueue_us) {
    double start = kz_seconds();
    KZ_TRY(device->stamp(device, 0));
    KZ_TRY(timed->launch(timed->closure));
    KZ_TRY(device->stamp(device, 1));
    *enqueue_us = (kz_seconds() - start) * 1e6;
    return timed->stopped ? timed->stopped(timed->closure) : KZ_OK;
}

static kz_status take_sample(kz_device *device, kz_timed *timed, kz_mode mode) {
    kz_timing *timing = &timed->timing;
    if (device->unpin)
        KZ_TRY(device->unpin(device));
    /* The last turn was another launch's, so a hot cache has to be warmed again. */
    if (mode == KZ_HOT)
        KZ_TRY(launch_untimed(device, timed));
    KZ_TRY(prepare(timed));
    if (mode == KZ_COLD)
        KZ_TRY(device->evict(device));
    if (timing->gated)
        KZ_TRY(device->close_gate(device));
    double enqueue_us = 0, sample_us;
    kz_status queued = queue_timed(device, timed, &enqueue_us);
    bool expired = timing->gated && !device->open_gate(device);
    KZ_TRY(queued);
    KZ_TRY(finish(device, timed));
    KZ_TRY(device->elapsed(device, &sample_us));

    timed->expiries = expired ? timed->expiries + 1 : 0;
    if (!expired) {
        timed->enqueue_samples[timing->count] = (float)enqueue_us;
        timing->samples[timing->count++] = (float)sample_us;
    } else if (timed->expiries == MOST_EXPIRIES) {
        timing->gated = false;
        timing->count = 0;
        timed->seconds_spent = 0;
    }
    return KZ_OK;
}

kz_status kz_sample_apart(kz_device *device, const kz_timed *timed, kz_mode mode, bool *gated) {
    kz_timed apart = {timed->prepare, timed->launch,  timed->finish,         timed->closure,
                      timed->blocks,  timed->stopped, .timing.gated = *gated};
    KZ_TRY(take_sample(device, &apart, mode));
    *gated = *gated && apart.expiries == 0;
    return KZ_OK;
}

static bool may_continue(const kz_timed *timed, kz_timer_options options) {
    int count = timed->timing.count;
    return !timed->withdrawn &&
           (count < kz_max(KZ_MIN_SAMPLES, options.least_samples) ||
            (count < KZ_MAX_SAMPLES && timed->seconds_spent < options.budget_seconds));
}

static bool is_settled(const kz_timing *timing) {
    if (timing->count < SETTLED_SAMPLES)
        return false;
    kz_summary s = kz_summarize(timing->samples, timing->count);
    return fmax(s.high - s.median, s.median - s.low) <= wanted_precision * s.median;
}

/* A launch that has settled keeps its turn while another has not. */
static bool is_over(const kz_timed *launches, int count, kz_timer_options options, int round) {
    for (int i = 0; i < count; i++)
        if (may_continue(&launches[i], options) &&
            (round % CHECK_EVERY != 0 || !is_settled(&launches[i].timing)))
            return false;
    return true;
}

static void sense(kz_device *device, kz_readings *worst) {
    kz_readings now = device->sense ? device->sense(device) : (kz_readings){0};
    if (!worst->known) {
        *worst = now;
        return;
    }
    worst->sm_mhz = (int)kz_min(worst->sm_mhz, now.sm_mhz);
    worst->memory_mhz = (int)kz_min(worst->memory_mhz, now.memory_mhz);
    worst->temperature_c = (int)kz_max(worst->temperature_c, now.temperature_c);
    worst->other_processes = (int)kz_max(worst->other_processes, now.other_processes);
    worst->throttle |= now.throttle;
}

/* Loads every kernel before any gate, and brings the clocks up from idle. */
static kz_status warm_up(kz_device *device, kz_timed *launches, int count) {
    double start = kz_seconds();
    do {
        for (int i = 0; i < count; i++)
            if (!launches[i].withdrawn)
                KZ_TRY(launch_untimed(device, &launches[i]));
    } while (kz_seconds() - start < warm_up_seconds);
    return KZ_OK;
}

kz_status kz_drop_slow(kz_device *device, kz_timed *launches, int first, int count, kz_mode mode,
                       double best_us) {
    /* A sample is seldom too short but often too long, so no launch is dropped for just one. */
    const double slow = 1.3, hopeless = 3, slack_us = 2;
    KZ_TRY(warm_up(device, launches, first));
    for (int i = first; i < count; i++)
        launches[i].timing.gated = device->close_gate && !launches[i].blocks;
    for (int round = 0; round < 3; round++)
        for (kz_timed *timed = launches + first; timed < launches + count; timed++) {
            double excess = (kz_quickest(&timed->timing) - slack_us) / best_us;
            if (excess > slow && (timed->timing.count < 2 || excess < hopeless))
                KZ_TRY(take_sample(device, timed, mode));
            best_us = fmin(best_us, kz_quickest(&timed->timing));
        }
    for (kz_timed *timed = launches + first; timed < launches + count; timed++) {
        double quickest = kz_quickest(&timed->timing);
        timed->withdrawn = timed->timing.count > 1 && quickest - slack_us > slow * best_us;
        timed->dropped_us = timed->withdrawn ? quickest : 0;
        timed->timing.count = timed->expiries = 0;
    }
    return KZ_OK;
}

kz_status kz_time_in_turns(kz_device *device, kz_timed *launches, int count,
                           kz_timer_options options, kz_readings *readings) {
    *readings = (kz_readings){0};
    KZ_TRY(warm_up(device, launches, count));
    int chosen_round = (int)(kz_entropy() % KZ_MIN_SAMPLES); /* one that every timing reaches */
    for (int i = 0; i < count; i++)
        launches[i].timing.gated = device->close_gate && !launches[i].blocks;
    double sensed = 0;
    for (int round = 0; !is_over(launches, count, options, round); round++) {
        if (round == chosen_round && options.between_rounds) {
            KZ_TRY(options.between_rounds(options.closure));
            KZ_TRY(warm_up(device, launches, count));
        }
        if (kz_seconds() - sensed > sensing_seconds) {
            sense(device, readings);
            sensed = kz_seconds();
        }
        for (int turn = 0; turn < count; turn++) {
            kz_timed *timed = &launches[(round + turn) % count];
            if (!may_continue(timed, options))
                continue;
            double start = kz_seconds();
            KZ_TRY(take_sample(device, timed, options.mode));
            timed->seconds_spent += kz_seconds() - start;
        }
    }
    sense(device, readings);

    for (int i = 0; i < count; i++) {
        kz_timing *timing = &launches[i].timing;
        if (launches[i].withdrawn)
            continue;
        timing->summary = kz_summarize(timing->samples, timing->count);
        timing->enqueue_us = kz_summarize(launches[i].enqueue_samples, timing->count).median;
    }
    return KZ_OK;
}
