/* The stored results as a static site. docs/report.md says what each page shows. */
#ifndef KZOO_REPORT_H
#define KZOO_REPORT_H

#include <kzoo/harness.h>

#define KZ_FRONT_PAGE "index.html"

typedef struct {
    const char *database;
    const kz_registry *registry;
    const char *label; /* or NULL, for any */
    const char *folder;
    bool with_dirty; /* the history takes in changed trees and the runs of `compare --base` */
    bool png;
} kz_report;

/* Replaces the last report in the folder; a failure while drawing leaves that one as it was.
 * KZ_UNSUPPORTED if there is nothing to draw, or no gnuplot. */
kz_status kz_draw_report(const kz_report *report);

#endif
