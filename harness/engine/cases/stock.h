/* The stock inputs of <kzoo/op.h>, as python/kzoo/ops/inputs.py asks for them. */
#ifndef KZOO_CASES_STOCK_H
#define KZOO_CASES_STOCK_H

#include <kzoo/op.h>

/* The type that NumPy and PyTorch call `dtype`. The buffer's name is for the message. */
kz_status kz_find_dtype(const char *dtype, const char *buffer, kz_type *type);

/* Fills a dense array on the host. `kind` is a position among kz_stock_names. */
kz_status kz_fill_stock(const char *name, const char *dtype, void *data, int64_t count, int kind,
                        uint64_t seed);

/* The mean, the scale and the number of levels of that kind's floats; no levels if bell-shaped. */
kz_status kz_describe_stock(const char *dtype, int kind, double parameters[3]);

#endif
