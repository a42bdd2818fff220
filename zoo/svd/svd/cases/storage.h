/* How a case's matrices are stored, and how the host goes through a batch of them. */
#ifndef KZOO_SVD_STORAGE_H
#define KZOO_SVD_STORAGE_H

#include "../matrix.h"

#include <kzoo/op.h>

/* The values of the `dtype` axis. */
extern const char *const kz_svd_dtypes[];

kz_type kz_svd_type(const kz_case *c);

/* The case's call, with no buffers. */
kz_svd_args kz_svd_settings(const kz_case *c);

/* The call on these buffers, taken to have no gaps. `outputs` may be NULL. */
kz_svd_args kz_svd_call_on(const kz_case *c, const kz_buffers *inputs, const kz_buffers *outputs);

/* Rounds a matrix into the `a` and `scales` of a call with one matrix. What is finite stays so. */
void kz_svd_store(const kz_svd_args *one, const float *matrix);

/* The matrix of such a call, in float32. If that takes a copy, *copy is to be freed. NULL if there
 * is no memory. */
const float *kz_svd_widen(const kz_svd_args *one, float **copy);

/* Calls visit for each matrix, on many threads if there are enough matrices for them, and gives the
 * worst status. Only a lack of memory may fail it. */
kz_status kz_svd_for_each(const kz_case *c, kz_status (*visit)(void *closure, int64_t index),
                          void *closure);

#endif
