/* Running a build or another kzoo, which Ctrl-C and its like end together with all they started. */
#ifndef KZOO_REVISIONS_PROCESS_H
#define KZOO_REVISIONS_PROCESS_H

#include "support/command.h"

typedef struct {
    const char *const *command;
    const kz_words *settings;    /* NAME=VALUE, on top of our environment */
    const char *folder;          /* NULL for ours */
    const char *output, *errors; /* files to write; NULL for our standard error */
} kz_process;

/* Gives the exit status as a shell would: 127 if it cannot start, and above 128 for a signal.
 * KZ_INTERRUPTED once kz_interrupted is set. */
kz_status kz_run_process(kz_process process, int *exit_status);

#endif
