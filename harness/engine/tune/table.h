/* Turns winners into the tuning table that libkzoo reads. <kzoo/tuned.h> gives its format. */
#ifndef KZOO_TUNE_TABLE_H
#define KZOO_TUNE_TABLE_H

#include "model/winners.h"

#include <kzoo/tuned.h>

/* The arguments that libkzoo would get for the case, with pointers that lead nowhere. */
kz_status kz_stand_in_arguments(const kz_case *c, void *args);

/* Writes a table of these winners alone, and counts its choices. It must have some, and replaces no
 * file but a table. */
kz_status kz_write_table(const kz_winners *winners, const char *path, int *choices);

/* Puts them into the user's table, which keeps its choices for other cards and cases. */
kz_status kz_update_table(const kz_winners *winners, const kz_listener *listener);

/* Takes a wrong setting out of the user's table, on every case. It tells of any trouble. */
void kz_strike_from_table(const kz_subject *subject, const int64_t *knobs,
                          const kz_listener *listener);

/* Tells if the user's table is there, but libkzoo would ignore it. */
void kz_tell_of_damage(const kz_listener *listener);

#endif
