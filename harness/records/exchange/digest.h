/* Names that follow from content. Databases hold them, so the arithmetic must never change. */
#ifndef KZOO_DIGEST_H
#define KZOO_DIGEST_H

#include "support/text.h"

typedef unsigned __int128 kz_digest;

/* Adds one text to a digest, which starts as 0. NULL counts as empty. */
kz_digest kz_digest_text(kz_digest digest, const char *text);

/* A UUID of version 8. The runs that kzoo measures have version 4. */
kz_word kz_digest_uuid(kz_digest digest);

/* SQL that tells an imported run by its id. */
#define KZ_IS_IMPORTED "uuid LIKE '________-____-8___-%'"

/* The columns of `run` that tell one imported run from another. */
#define KZ_RUN_IDENTITY "started_at, label, device, device_uuid, host, commit_id, driver, toolkit"
enum { KZ_RUN_IDENTITY_COUNT = 8 };

#endif
