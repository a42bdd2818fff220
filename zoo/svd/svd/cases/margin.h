/* The margin that an iteration is allowed for its random start. */
#ifndef KZOO_SVD_MARGIN_H
#define KZOO_SVD_MARGIN_H

#include <kzoo/op.h>
#include <svd_reference.h>

/* The most that the iteration misses of the sum of the first k squared values, from all starts but
 * about one in 10^8. It depends on no seed. `sparse` says that half of the matrix is zeros. */
kz_status kz_svd_allowed_shortfall(kz_svd_iteration iteration, bool sparse, double *shortfall);

#endif
