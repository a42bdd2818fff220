/* What commands set up from the shared options: signals and the store. */
#ifndef KZOO_SETUP_H
#define KZOO_SETUP_H

#include "cli/options.h"
#include "store/record.h"
#include "store/winners.h"
#include "tune/tuned.h"

/* Makes Ctrl-C and its like set kz_interrupted. Not for kernels in this process: nothing could act
 * on that while one hangs. */
void kz_catch_signals(void);

/* With the suite that a problem implies. */
kz_request kz_request_of(const kz_options *options);

/* The database's winners for the plan's devices. A database that is not there has none. */
kz_status kz_load_tuning(const kz_options *options, kz_plan *plan, kz_tuning *tuning);

/* After a run with them, however it ended. Only a winner that failed makes it write to the
 * database. It keeps the run's message. */
void kz_settle_tuning(const kz_options *options, const kz_plan *plan, const kz_tuning *tuning);

/* Creates the database if need be. Close it whatever this returns. */
kz_status kz_open_for_writing(const kz_options *options, kz_database *db);

#endif
