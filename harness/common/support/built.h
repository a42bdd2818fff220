/* What the build puts into the program, so that it needs no checkout to run. */
#ifndef KZOO_BUILT_H
#define KZOO_BUILT_H

/* The commit, with "-dirty" if the tree had changes; "unknown" outside a checkout. */
extern const char kz_commit[];
extern const char kz_repository[];
extern const char kz_commit_log[]; /* its time in seconds, and on the next line its subject */
extern const int kz_commit_depth;  /* or -1 */

/* The compilers' flags for a file in zoo/. Each list ends with NULL, and CUDA's may be empty. */
extern const char *const kz_c_flags[], *const kz_cuda_flags[];

/* The name of the shared library that holds this same harness and kz_zoo. */
extern const char kz_zoo_library[];

typedef struct {
    const char *name, *text;
} kz_embedded_file;

/* Each is sorted by name, and ends with an empty row. */
extern const kz_embedded_file kz_migrations[];   /* results/schema/ */
extern const kz_embedded_file kz_plot_scripts[]; /* plots/ */

#endif
