/* Paths, folders and whole files. */
#ifndef KZOO_SUPPORT_FILES_H
#define KZOO_SUPPORT_FILES_H

#include "support/text.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} kz_path;

kz_path kz_join(const char *folder, const char *name);
kz_path kz_folder_of(const char *path);
const char *kz_last_name(const char *path);

/* Makes a folder and those above it, where they are missing. */
kz_status kz_make_folders(const char *folder);

/* The bytes come from malloc, and a zero follows them. */
kz_status kz_read_file(const char *path, char **bytes, size_t *size);
kz_status kz_read_open_file(int file, const char *name, char **bytes, size_t *size);

#endif
