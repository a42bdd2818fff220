/* One side of a comparison: the runs that a word on the command line stands for. */
#ifndef KZOO_SIDES_H
#define KZOO_SIDES_H

#include "store/database.h"

/* The results with their runs, and the commit of each, in SQL. */
#define KZ_RESULTS_SQL                                                                             \
    "result JOIN run ON run.id = run LEFT JOIN revision ON revision.id = revision"
#define KZ_COMMIT_SQL "coalesce(revision.commit_id, run.commit_id)"

typedef struct {
    kz_database db;
    const char *kind;      /* file, run, commit, label or device */
    const char *name;      /* the word, without any "kind:" */
    const char *condition; /* SQL over `run`, with the name as ?1 */
    const char *label;     /* or NULL, for any */
    char commit[1024];     /* in full, if only the runs' results of this commit count */
} kz_side;

/* A word that is no file is looked up in the database at `path`. KZ_BAD_INPUT if it stands for
 * nothing, or could stand for two things. Close the side's database whatever this returns. */
kz_status kz_open_side(kz_side *side, const char *word, const char *path, const char *label);

/* Runs a query whose %s becomes the side's condition. */
kz_status kz_query_side(const kz_side *side, const char *format, kz_row_visitor visit,
                        void *closure);

#endif
