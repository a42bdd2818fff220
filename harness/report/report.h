/* Pictures of the stored results. */
#ifndef KZOO_REPORT_H
#define KZOO_REPORT_H

#include "report/gnuplot.h"
#include "store/database.h"

#include <kzoo/harness.h>

typedef struct {
    const kz_database *db;
    const kz_registry *registry;
    const char *label; /* or NULL, for any */
    const char *folder;
    bool png;
    void (*announce)(void *closure, const char *path);
    void *closure;
} kz_report;

/* For each model of device and each op, draws the latest run that timed it. */
kz_status kz_draw_report(const kz_report *report);

#endif
