/* The report's folder, which may hold the user's files too. A new report is made in a draft folder
 * inside it, and moved into place when it is whole. A list there says which files are kzoo's, and
 * no others are ever replaced or removed. */
#ifndef KZOO_FOLDER_H
#define KZOO_FOLDER_H

#include <kzoo/base.h>
#include <stdio.h>

typedef struct {
    const char *path;
    int fd, draft;
} kz_folder;

/* Makes the folder, and waits for any other kzoo that is drawing there. Close it whatever this
 * returns. */
kz_status kz_open_folder(kz_folder *folder, const char *path);
void kz_close_folder(kz_folder *folder);

FILE *kz_open_draft(const kz_folder *folder, const char *name); /* to write; or NULL */
kz_status kz_write_draft(const kz_folder *folder, const char *name, const char *text);

/* KZ_ENVIRONMENT, with the file's path and errno's text. */
kz_status kz_cannot_write(const kz_folder *folder, const char *name);

typedef kz_status (*kz_draft_visitor)(const kz_folder *folder, const char *name, void *closure);
kz_status kz_visit_drafts(const kz_folder *folder, kz_draft_visitor visit, void *closure);

/* Puts the drafts in the last report's place. If a user's file is in the way, changes nothing. */
kz_status kz_publish_drafts(const kz_folder *folder);

#endif
