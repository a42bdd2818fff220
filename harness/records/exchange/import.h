/* Reading a file of results into a scratch database, from which it is merged. */
#ifndef KZOO_IMPORT_H
#define KZOO_IMPORT_H

#include "store/open.h"

#include <kzoo/harness.h>

#include <stdio.h>

typedef struct {
    const char *label, *commit_id, *device, *started_at; /* if given, they replace the file's */
    int date_orders, decimal_marks;                      /* if not 0, the one to use */
    const kz_registry *registry;
    kz_listener listener;
    const char *op; /* optional; a benchmark's own name then goes to its variant */
} kz_import_settings;

/* The format follows from the content. A bad file gives KZ_BAD_INPUT, with its name, the line and
 * the cause. Close the database whatever this returns. */
kz_status kz_import(FILE *in, const char *name, const kz_import_settings *settings,
                    kz_database *db);

typedef struct {
    const kz_import_settings *import; /* or NULL, if the files are databases */
    const kz_registry *registry;
    const kz_listener *listener;
    FILE *out; /* takes a line on what each file added */
    bool json;
    kz_status (*open_target)(const void *closure, kz_database *into);
    const void *closure;
} kz_file_merge;

/* A bad file is named to the listener, and does not stop the others. To import, "-" is standard
 * input. */
kz_status kz_merge_files(const kz_file_merge *merge, const char *const *paths, int count);

#endif
