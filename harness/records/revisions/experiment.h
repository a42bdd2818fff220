/* A commit of the user's repository, or its working tree, made ready for `kzoo bench`. */
#ifndef KZOO_EXPERIMENT_H
#define KZOO_EXPERIMENT_H

#include "revisions/checkout.h"
#include "store/open.h"

#include <stdio.h>

/* What all the revisions of one command share. Set the first group of fields, and zero the rest. */
typedef struct {
    const kz_registry *registry;
    const kz_listener *listener;
    FILE *log;                /* takes the errors of a revision's kzoo that fails */
    kz_words files;           /* to load */
    kz_words arguments;       /* for `bench`, besides those */
    bool needs_all_files;     /* or else those that a commit lacks are left out */
    const char *build;        /* a shell command; this and the next four may be NULL */
    const char *program;      /* a kzoo of each revision's own */
    const char *base_program; /* the same, for commits alone */
    const char *keep;         /* a folder in which the trees stay */
    const char *label;
    int rounds;
    double threshold; /* 0.02 for 2% */
    kz_database db;   /* takes the runs, if it is open */

    kz_path top, scratch, own_program;
    kz_words python_folders;
    bool has_measured; /* so the machine is fit, and a failure to load is the commit's */
    int names_used;
} kz_experiment;

/* Close the experiment whatever this returns. */
kz_status kz_open_experiment(kz_experiment *experiment);
void kz_close_experiment(kz_experiment *experiment);

/* A name in the experiment's scratch folder that has not been used. */
kz_path kz_scratch_name(kz_experiment *experiment, const char *suffix);

typedef struct {
    kz_named_commit commit; /* the id is empty for the working tree */
    kz_path root, scratch;  /* its top folder, and what to remove afterwards */
    kz_words settings;      /* of the environment */
    kz_words loads;
    kz_path program;
} kz_revision_tree;

/* Checks out and builds a commit, or with NULL the working tree. KZ_UNSUPPORTED if it lacks a file
 * or does not build. Discard it whatever this returns. */
kz_status kz_prepare_tree(kz_experiment *experiment, const kz_named_commit *commit,
                          kz_revision_tree *tree);
void kz_discard_tree(kz_revision_tree *tree);

/* Adds one run to a database. A wrong kernel is a result like any other. KZ_UNSUPPORTED if the
 * revision cannot be run, as when it lacks a variant that was named. */
kz_status kz_bench_tree(kz_experiment *experiment, const kz_revision_tree *tree, const char *role,
                        const char *db);

#endif
