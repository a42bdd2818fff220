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

/* Makes a new folder in `parent`, with a name that starts as given. */
kz_status kz_make_scratch(const char *parent, const char *name, kz_path *folder);

/* An empty name is no folder. What a user's build may have mounted in one is spared. */
void kz_remove_tree(const char *folder, bool may_hold_mounts);

/* Writes the text, and a line break after it. */
kz_status kz_write_file(const char *path, const char *text);

/* Renumbers a descriptor that has taken the place of a closed standard stream, where it would get
 * what is printed. It passes -1 on. */
int kz_above_streams(int file);

/* The bytes come from malloc, and a zero follows them. `size` is optional. */
kz_status kz_read_file(const char *path, char **bytes, size_t *size);
kz_status kz_read_open_file(int file, const char *name, char **bytes, size_t *size);

/* The absolute path of a file that comes with the program, such as "share/kzoo/peers". Those lie
 * beside it in a build folder, and beside its bin/ once it is installed. KZ_ENVIRONMENT if it is
 * missing. */
kz_status kz_installed_path(const char *relative, char path[PATH_MAX]);

#endif
