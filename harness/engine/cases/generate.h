/* Filling a view with random values, for generators that have settings of their own. */
#ifndef KZOO_CASES_GENERATE_H
#define KZOO_CASES_GENERATE_H

#include <kzoo/op.h>

typedef void kz_drawer(const void *closure, const uint32_t *words, int count, float *values);

/* As kz_fill_in_batches. Of the view, it needs the name, the type and the count. */
void kz_fill_view(const kz_view *view, void *data, uint64_t seed, kz_drawer *draw,
                  const void *closure);

#endif
