/* Keeping a search's attempts and winners. */
#ifndef KZOO_STORE_WINNERS_H
#define KZOO_STORE_WINNERS_H

#include "model/winners.h"
#include "store/open.h"

kz_tuning_store kz_tuning_store_in(kz_database *db);

/* For a copy: the op, the params, and then the table's own columns, from `winner_id` on. */
#define KZ_EVERY_WINNER                                                                            \
    "SELECT op, params, winner.* FROM winner JOIN point ON point.id = winner.point"                \
    " ORDER BY winner.rowid"

#endif
