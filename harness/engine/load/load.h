/* --load: the variants and ops of the user's files, added to a registry.
 *
 * The parent compiles and opens the files. A worker opens the same ones, and refuses to serve
 * unless it arrives at the same registry. A process loads once, and keeps what it loaded until it
 * exits. */
#ifndef KZOO_LOAD_H
#define KZOO_LOAD_H

#include "run/worker.h"

/* Replaces the registry, and says how to start a worker that has the same one. */
kz_status kz_load(const char *const *files, int count, const kz_registry **registry,
                  kz_worker_recipe *recipe);

/* The worker's side, given the recipe's extra words. */
kz_status kz_load_in_worker(int count, char **words, const kz_registry **registry);

/* If Python variants were loaded and this process cannot run them, becomes one that can, with the
 * same command line. */
kz_status kz_move_into_python(char **argv);

#endif
