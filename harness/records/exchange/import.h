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
    void (*notice)(const char *file, const char *text); /* optional */
    const char *op; /* optional; a benchmark's own name then goes to its variant */
} kz_import_settings;

/* The format follows from the content. A bad file gives KZ_BAD_INPUT, with its name, the line and
 * the cause. Close the database whatever this returns. */
kz_status kz_import(FILE *in, const char *name, const kz_import_settings *settings,
                    kz_database *db);

#endif
