#include "support/arrays.h"

#include <string.h>

/* The capacity is the next power of two, so it need not be kept. */
kz_status kz_grow(void *array_pointer, int count, size_t item_size) {
    if (count & (count - 1))
        return KZ_OK;
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    array = count < 1 << 30 ? realloc(array, (count ? 2 * (size_t)count : 1) * item_size) : NULL;
    if (!array)
        return kz_out_of_memory();
    memcpy(array_pointer, &array, sizeof array);
    return KZ_OK;
}

kz_status kz_add_item(void *items_pointer, int *count, const void *item, size_t size) {
    char *items;
    KZ_TRY(kz_grow(items_pointer, *count, size));
    memcpy(&items, items_pointer, sizeof items);
    memcpy(items + (size_t)(*count)++ * size, item, size);
    return KZ_OK;
}

int kz_ascending(const void *a, const void *b) {
    return kz_order_of(*(const double *)a, *(const double *)b);
}
