/* What the history's collections are built from: orders, and trees with keys of texts. */
#ifndef KZOO_KEYS_H
#define KZOO_KEYS_H

#include "support/arrays.h"

#include <string.h>

/* For a comparison function: the first of these orders that is not 0. */
#define KZ_ORDER_BY(...)                                                                           \
    kz_first_order((const int[]){__VA_ARGS__}, KZ_COUNT(((int[]){__VA_ARGS__})))
int kz_first_order(const int *orders, int count);

/* FNV-1a of the texts, with their terminators. They end with NULL. */
uint64_t kz_hash_of_texts(const char *const *texts);
#define KZ_HASH(...) kz_hash_of_texts((const char *const[]){__VA_ARGS__, NULL})

/* Texts end to end, each with its terminator, so that bytes order them field by field. A struct
 * that starts with a key can be kept in a search tree. */
typedef struct {
    char *bytes;
    size_t size, capacity;
} kz_key;

/* Overwrites the key, which starts as zeros. Free its bytes. */
kz_status kz_set_key(kz_key *key, const char *const *texts, int count);

const char *kz_key_text(const kz_key *key, int index);

/* For tsearch. */
int kz_compare_keys(const void *a, const void *b);

/* The tree's item with that key. If it has none, it gains one: `size` bytes of zeros, but for a
 * copy of the key at their start. One free releases both. */
kz_status kz_find_or_add(void **tree, const kz_key *key, size_t size, void **item);

/* The tree's own copy of a text, so that equal texts give the same pointer. */
kz_status kz_intern(void **tree, const char *text, const char **copy);

/* Visits the items in order, until a visit fails. */
kz_status kz_walk_tree(const void *tree, kz_status (*visit)(void *closure, void *item),
                       void *closure);

#endif
