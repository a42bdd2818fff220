/* Timing two revisions in turns, so that a drift of the machine favours neither. */
#ifndef KZOO_REVISIONS_TURNS_H
#define KZOO_REVISIONS_TURNS_H

#include "history/comparison.h"
#include "revisions/experiment.h"

/* Set the first three fields, and zero the rest. */
typedef struct {
    kz_experiment *experiment;
    const kz_revision_tree *trees[2]; /* the base, and the new one */
    bool stops_if_broken;             /* a case that hangs costs its timeout in every round */

    kz_path files[2]; /* each has a database, since two builds of kzoo may write other formats */
    int rounds;

    kz_comparison comparison; /* of all the rounds so far */
} kz_turns;

/* Adds up to the experiment's number of rounds: fewer if no case has a time on both sides. */
kz_status kz_take_turns(kz_turns *turns);

/* Stores the runs in the experiment's database, and frees the rest. */
void kz_end_turns(kz_turns *turns);

#endif
