/* Writing a database's runs as text. docs/exchange.md describes the formats. */
#ifndef KZOO_EXPORT_H
#define KZOO_EXPORT_H

#include "store/open.h"

#include <stdio.h>

/* The `record` of the first line of JSON Lines. */
#define KZ_EXPORT_RECORD "kzoo-export"

/* Filters choose whole runs, and a run must pass them all. */
typedef struct {
    const char *label, *since; /* optional; `since` is in the store's form */
    const char *const *runs;   /* ids, or their starts */
    int run_count;
    bool latest; /* only the last run that timed something, for each label and card */
    bool csv, without_samples;
} kz_export_settings;

/* Writes nothing if the filters leave no run. The caller looks for errors in `out`. */
kz_status kz_export(const kz_database *db, const kz_export_settings *settings, FILE *out);

/* A regular file is replaced only once the export is whole. */
kz_status kz_export_to_file(const kz_database *db, const kz_export_settings *settings,
                            const char *path);

#endif
