/* What commands set up from the shared options: signals and the store. */
#ifndef KZOO_SETUP_H
#define KZOO_SETUP_H

#include "cli/options.h"
#include "store/record.h"

/* Makes Ctrl-C and its like set kz_interrupted. Not for kernels in this process: nothing could act
 * on that while one hangs. */
void kz_catch_signals(void);

/* Creates the database if need be. Close it whatever this returns. */
kz_status kz_open_for_writing(const kz_options *options, kz_database *db);

#endif
