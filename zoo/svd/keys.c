/* What a call must share with a tuned case to get its winner. */
#include "svd.h"

#include <kzoo/tuned.h>

/* The harness and a program spell the same effort differently. */
static int64_t effort(const kz_svd_args *a, int64_t asked) {
    if (asked == 0 && !a->literal)
        return KZ_SVD_AUTO;
    return asked == KZ_SVD_NONE ? 0 : asked;
}

KZ_KEY(svd, a->type, a->m, a->n, a->k, kz_max(a->batch, 1), effort(a, a->iters),
       effort(a, a->extra));
