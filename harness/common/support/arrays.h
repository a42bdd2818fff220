/* Arrays that grow. */
#ifndef KZOO_ARRAYS_H
#define KZOO_ARRAYS_H

#include <kzoo/base.h>
#include <stdlib.h>

/* Makes room for one more item in an array of `count`, which only this function has sized. */
kz_status kz_grow(void *array_pointer, int count, size_t item_size);

/* Starts zeroed. Its items move when it grows. Free them. */
#define KZ_LIST(TYPE)                                                                              \
    struct {                                                                                       \
        TYPE *items;                                                                               \
        int count;                                                                                 \
    }

/* Adds a value at the list's end, and gives a status. */
#define KZ_ADD(LIST, ...)                                                                          \
    kz_add_item(&(LIST)->items, &(LIST)->count, (__typeof__ (*(LIST)->items)[]){__VA_ARGS__},      \
                sizeof(__typeof__(*(LIST)->items)))
kz_status kz_add_item(void *items_pointer, int *count, const void *item, size_t size);

#define KZ_SORT(LIST, ORDER)                                                                       \
    ((LIST)->count ? qsort((LIST)->items, (size_t)(LIST)->count, sizeof *(LIST)->items, ORDER)     \
                   : (void)0)

static inline int kz_order_of(double a, double b) {
    return (a > b) - (a < b);
}

/* For qsort, of doubles. */
int kz_ascending(const void *a, const void *b);

#endif
