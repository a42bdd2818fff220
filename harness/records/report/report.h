/* The stored results as a static site. docs/report.md says what each page shows. */
#ifndef KZOO_REPORT_H
#define KZOO_REPORT_H

#include "history/steps.h"

#include <kzoo/harness.h>

#define KZ_FRONT_PAGE "index.html"

typedef struct {
    const kz_database *db;
    const kz_registry *registry;
    kz_history_filter filter;
    const char *folder;
    bool png;
} kz_report;

/* Replaces the last report in the folder; a failure while drawing leaves that one as it was.
 * KZ_UNSUPPORTED if there is nothing to draw. */
kz_status kz_draw_report(const kz_report *report);

#endif
