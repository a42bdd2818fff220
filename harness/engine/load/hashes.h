/* The hashes that name what was compiled and loaded. */
#ifndef KZOO_LOAD_HASHES_H
#define KZOO_LOAD_HASHES_H

#include "support/text.h"

/* Each folds its data into a running 64-bit hash, which starts as 0. It tells edits apart, and is
 * no defence against forgery. */
void kz_hash_bytes(uint64_t *hash, const void *bytes, size_t size);
void kz_hash_text(uint64_t *hash, const char *text);
kz_status kz_hash_file(uint64_t *hash, const char *path);

/* Sixteen hexadecimal digits. */
kz_word kz_hash_word(uint64_t hash);

#endif
