/* Whose commit each variant's results get. A loaded file's is read once, as the file is loaded,
 * since the checkout may move on while a long run lasts. */
#ifndef KZOO_LOAD_ORIGINS_H
#define KZOO_LOAD_ORIGINS_H

#include "support/revision.h"

#include <kzoo/harness.h>

/* Starts as zeros. Release `files` with free. */
typedef struct {
    struct kz_origin *files;
    int count;
    kz_revision of_kzoo;
} kz_origins;

/* Reads the commit of one of the user's files. `name` is what its variants are registered under,
 * and `path` has no links in it. */
kz_status kz_note_origin(kz_origins *origins, const char *name, const char *path);

/* Call it once, before the two below. It gives `commit_id`, which may be NULL, to the files that no
 * checkout holds, or with none of the user's loaded, to kzoo's own variants. */
void kz_settle_origins(kz_origins *origins, const char *commit_id, const kz_listener *listener);

/* Of the variants that are registered under this name, which is NULL for those built in. */
const kz_revision *kz_origin_of(const kz_origins *origins, const char *name);

/* That of the first of the user's files, or else that of kzoo's own variants. */
const kz_revision *kz_main_origin(const kz_origins *origins);

#endif
