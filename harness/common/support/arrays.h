/* Arrays that grow. */
#ifndef KZOO_ARRAYS_H
#define KZOO_ARRAYS_H

#include <kzoo/base.h>

/* Makes room for one more item in an array of `count`, which only this function has sized. */
kz_status kz_grow(void *array_pointer, int count, size_t item_size);

#endif
