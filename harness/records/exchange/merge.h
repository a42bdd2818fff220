/* Adding one database's runs to another. An import ends here too. */
#ifndef KZOO_MERGE_H
#define KZOO_MERGE_H

#include "store/open.h"

#include <kzoo/harness.h>

typedef struct {
    int64_t runs, results; /* that were added */
    int64_t known;         /* results that were there already */
    int64_t accepted;      /* of those, the ones that gained an acceptance */
    int64_t winners;       /* that were added */
} kz_merged;

/* In one transaction. A source that is at fault gives KZ_BAD_INPUT. */
kz_status kz_merge(const kz_database *into, const kz_database *source, const kz_registry *registry,
                   kz_merged *merged);

#endif
