/* What follows a Python variant's clock: its returned outputs are copied from their addresses, and
 * whatever it left running must turn out to have had no work to do. */
#ifndef KZOO_LOAD_HANDOVER_H
#define KZOO_LOAD_HANDOVER_H

#include "load/interpreter.h"
#include "load/python.h"
#include "verify/guarded.h"

/* Queues the copies. KZ_FAILED if one would read a buffer of the case, other than one that the
 * variant may work in. */
kz_status kz_copy_returned(const kz_case *c, const kz_guarded *guarded,
                           const kz_python_outcome *outcome);

/* Drops what a launch returned, and with `run_threads` lets Python's other threads finish.
 * KZ_FAILED if that changes the outputs. It waits for the device. */
kz_status kz_let_go(const kz_guarded *guarded, kz_object **returned, bool run_threads);

/* Opens a GPU's gate, waits for the timed stream, and says whether the GPU went on working. One
 * such answer may be the host losing its time slice. */
kz_status kz_outlasts_stream(const kz_guarded *guarded, bool *outlasts);

#endif
