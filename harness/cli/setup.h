/* What commands set up from the shared options: a runner, its devices, signals and the store. */
#ifndef KZOO_SETUP_H
#define KZOO_SETUP_H

#include "cli/options.h"
#include "run/runner.h"
#include "store/record.h"

/* The runner starts as zeros. */
void kz_prepare_runner(const kz_options *options, kz_runner *runner);

/* Gives the first and last device to run on. The CPU comes just before GPU 0. */
kz_status kz_choose_devices(const kz_options *options, const kz_case_plan *gpu_plan,
                            kz_runner *runner, int *first, int *last);

/* Makes Ctrl-C and its like set kz_interrupted. Not for kernels in this process: nothing could act
 * on that while one hangs. */
void kz_catch_signals(void);

/* Creates the database if need be. Close it whatever this returns. */
kz_status kz_open_for_writing(const kz_options *options, kz_database *db);

#endif
