/* Paths, whole files and their hashes. */
#ifndef KZOO_LOAD_FILES_H
#define KZOO_LOAD_FILES_H

#include "support/text.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} kz_path;

kz_path kz_join(const char *folder, const char *name);
kz_path kz_folder_of(const char *path);
const char *kz_last_name(const char *path);

/* The bytes come from malloc, and a zero follows them. */
kz_status kz_read_file(const char *path, char **bytes, size_t *size);
kz_status kz_read_open_file(int file, const char *name, char **bytes, size_t *size);

/* Each folds its data into a running 64-bit hash, which starts as 0. It tells edits apart, and is
 * no defence against forgery. */
void kz_hash_bytes(uint64_t *hash, const void *bytes, size_t size);
void kz_hash_text(uint64_t *hash, const char *text);
kz_status kz_hash_file(uint64_t *hash, const char *path);

/* Sixteen hexadecimal digits. */
kz_word kz_hash_word(uint64_t hash);

#endif
