/* `report`: draw the database, and say where the pictures are. */
#include "report/report.h"

#include "cli/options.h"

static void announce(void *out, const char *path) {
    fprintf(out, "  %s\n", path);
}

kz_status kz_report_on(const kz_options *options) {
    const char *path = kz_database_path(options);
    if (!kz_has_gnuplot())
        return kz_fail(KZ_UNSUPPORTED,
                       "gnuplot is not installed; to draw the results, copy %s to a host that has "
                       "it, and run `kzoo report --db FILE` there",
                       path);
    FILE *out = options->json ? stderr : stdout;
    kz_database db;
    kz_status status = kz_open_database(&db, path, false);
    kz_report report = {
        &db, options->registry, options->label, options->out, options->png, announce, out};
    if (status == KZ_OK) {
        fprintf(out, "Plots:\n");
        status = kz_draw_report(&report);
    }
    kz_close_database(&db);
    return status;
}

KZ_COMMAND(
    report, .order = 100, .run = kz_report_on, .summary = "draw the stored results with gnuplot",
    .description =
        "For each device and op, draws the latest run that timed it: the variants against the\n"
        "copy ceiling, and bandwidth against size.\n",
    .examples = "  kzoo report\n"
                "  kzoo report --db gpu-host.db --label nightly --out pictures --png\n",
    .shared = "--db --label --out --png");
