/* Running jobs in a worker that a sanitizer watches.
 *
 * Such a worker takes seconds to start, and only its end brings the tool's verdict. So results are
 * held back, many cases at a time, and become passes only once the tool has said that all was well.
 * If it has not, the launches are run again in smaller groups, until each finding has its owner. */
#ifndef KZOO_SANITIZER_H
#define KZOO_SANITIZER_H

#include "run/runner.h"

typedef enum {
    KZ_MEMCHECK,
    KZ_RACECHECK,
    KZ_INITCHECK,
    KZ_SYNCCHECK,
    KZ_VALGRIND, /* for the CPU; the others are compute-sanitizer's */
    KZ_NO_SANITIZER
} kz_sanitizer_tool;

extern const char *const kz_sanitizer_names[]; /* ends with NULL */

/* Takes a finished case. `results` is indexed like the trials, and `tag` is the caller's own. */
typedef struct {
    kz_status (*take)(void *closure, const kz_job *job, const kz_trial_result *results,
                      uint64_t tag);
    void *closure;
} kz_case_sink;

typedef struct kz_sanitizer kz_sanitizer;

/* Finds the tool. Release the sanitizer with free, whatever this returns. */
kz_status kz_open_sanitizer(kz_sanitizer_tool tool, kz_runner *runner, kz_sanitizer **opened);

/* In place of kz_runner_open. The runner's workers are under the tool until kz_end_sanitizing.
 * KZ_ENVIRONMENT, in the tool's words, if it refuses the device. */
kz_status kz_open_sanitized_device(kz_sanitizer *sanitizer, int device);
void kz_end_sanitizing(kz_sanitizer *sanitizer);

/* Runs the job now. The sink gets it from this call, a later one, or kz_settle_sanitized. */
kz_status kz_run_sanitized(kz_sanitizer *sanitizer, const kz_job *job, uint64_t tag,
                           kz_case_sink sink);
kz_status kz_settle_sanitized(kz_sanitizer *sanitizer, kz_case_sink sink);

#endif
