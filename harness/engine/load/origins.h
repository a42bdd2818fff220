/* Whose commit each variant's results get. A loaded file's is read once, as the file is loaded,
 * since the checkout may move on while a long run lasts. */
#ifndef KZOO_LOAD_ORIGINS_H
#define KZOO_LOAD_ORIGINS_H

#include "support/revision.h"

/* Reads the commit of one of the user's files. `name` is what its variants are registered under,
 * and `path` has no links in it. */
kz_status kz_note_origin(const char *name, const char *path);

/* Gives --commit, which may be NULL, to the files that no checkout holds, or with none of the
 * user's loaded, to kzoo's own variants. Notices say where git could not be asked. */
void kz_settle_origins(const char *commit_id);

/* Of a variant of the registry. */
const kz_revision *kz_origin_of(int registered);

/* That of the first of the user's files, or else that of kzoo's own variants. */
const kz_revision *kz_main_origin(void);

#endif
