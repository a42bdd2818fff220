/* Tuning: finds each variant's best knobs on each case, and the best variant, within a budget. */
#ifndef KZOO_TUNE_H
#define KZOO_TUNE_H

#include "handle/plan.h"
#include "model/winners.h"

typedef struct {
    double budget; /* in seconds */
    bool exhaustive, fresh;
} kz_tune_settings;

typedef struct {
    kz_tuning_store store;
    void (*begin_device)(void *closure, const kz_device_info *device);
    /* A winner for each variant, or none if none could run. `is_old` if an earlier run found them.
     */
    void (*end_case)(void *closure, const char *name, const kz_winner *winners, int count,
                     bool is_old);
    void *closure;
} kz_tune_sink;

typedef struct kz_tuner kz_tuner;

/* Refuses a bad request. Close the tuner whatever this returns. */
kz_status kz_open_tuner(kz_harness *harness, const kz_request *request,
                        const kz_tune_settings *settings, kz_tuner **tuner);

/* Also brings libkzoo's table up to date, however it ends. KZ_FAILED means that on some case a
 * setting failed and none passed. */
kz_status kz_run_tuner(kz_tuner *tuner, const kz_tune_sink *sink);

void kz_close_tuner(kz_tuner *tuner);

#endif
