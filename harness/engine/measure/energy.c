#include "measure/energy.h"

#include "support/host.h"

#include <math.h>
#include <time.h>

/* The card's power takes a while to follow its load. */
static const double settling_seconds = 0.2, batch_us = 10000, longest_tick_seconds = 2;

typedef struct {
    kz_device *device;
    kz_launch step;
    void *closure;
    int64_t batch;
    /* At the last reading. */
    int64_t steps;
    double joules, seconds;
} loop;

/* Reading the counter takes milliseconds, so the device is given work to do meanwhile. */
static kz_status run_batch(loop *l) {
    for (int64_t i = 0; i < l->batch; i++)
        KZ_TRY(l->step(l->closure));
    l->steps += l->batch;
    kz_status read = l->device->read_joules(l->device, &l->joules);
    l->seconds = kz_seconds();
    KZ_TRY(l->device->wait(l->device));
    return read;
}

/* Ends just after the counter has moved, which is when it is up to date. */
static kz_status run_for(loop *l, double seconds) {
    double end = kz_seconds() + seconds;
    do
        KZ_TRY(run_batch(l));
    while (l->seconds < end);
    double before = l->joules, since = l->seconds;
    while (l->joules == before) {
        if (l->seconds - since > longest_tick_seconds)
            return kz_fail(KZ_UNSUPPORTED, "the card's energy counter stands still");
        KZ_TRY(run_batch(l));
    }
    return KZ_OK;
}

static kz_status measure(loop l, double seconds, kz_energy *energy) {
    if (!l.device->read_joules)
        return kz_fail(KZ_UNSUPPORTED, "only a GPU has an energy counter");
    KZ_TRY(run_for(&l, settling_seconds));
    loop start = l;
    KZ_TRY(run_for(&l, seconds));
    double joules = l.joules - start.joules;
    *energy =
        (kz_energy){joules / (double)(l.steps - start.steps), joules / (l.seconds - start.seconds)};
    return KZ_OK;
}

kz_status kz_measure_energy(kz_device *device, kz_launch step, void *closure, double step_us,
                            kz_energy *energy) {
    return measure((loop){device, step, closure, (int64_t)ceil(batch_us / fmax(step_us, 1))}, 1,
                   energy);
}

static kz_status rest(void *closure) {
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    return KZ_OK;
}

kz_status kz_measure_idle_power(kz_device *device, double *watts) {
    kz_energy energy;
    KZ_TRY(measure((loop){device, rest, NULL, 1}, 0.5, &energy));
    *watts = energy.watts;
    return KZ_OK;
}
