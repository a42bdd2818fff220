/* `report`: write the site, and say where it is. */
#include "report/report.h"

#include "cli/options.h"
#include "report/gnuplot.h"

#include <string.h>

typedef struct {
    bool dirty;
} report_settings;

static const report_settings report_defaults;

static const kz_option report_options[] = {
    {"--dirty", NULL, kz_flag_option, offsetof(report_settings, dirty),
     "take the runs of changed trees and of `compare --base` into the history"},
    {0}};

static kz_status draw(const kz_options *options, const report_settings *settings) {
    const char *path = kz_database_path(options),
               *folder = options->out ? options->out : "plots/report";
    if (!kz_has_gnuplot())
        return kz_fail(KZ_UNSUPPORTED,
                       "gnuplot is not installed; to draw the results, copy %s to a host that has "
                       "it, and run `kzoo report --db FILE` there",
                       path);
    kz_database db;
    kz_status status = kz_open_database(&db, path, false);
    kz_report report = {
        &db, options->registry, {options->label, settings->dirty}, folder, options->png};
    if (status == KZ_OK)
        status = kz_draw_report(&report);
    if (status == KZ_OK)
        fprintf(options->json ? stderr : stdout, "Report: %s%s" KZ_FRONT_PAGE "\n", folder,
                folder[strlen(folder) - 1] == '/' ? "" : "/");
    kz_close_database(&db);
    return status;
}

kz_status kz_report_on(const kz_options *options) {
    return draw(options, &report_defaults);
}

static kz_status report(const kz_options *options) {
    return draw(options, options->own);
}

KZ_COMMAND(
    report, .order = 100, .run = report, .summary = "draw the stored results as a static site",
    .description =
        "Writes index.html, with the failures, the regressions and each op's best variant; a page\n"
        "for each op, with its history; the rooflines; and the sweeps. It needs no server or\n"
        "network. The last report in the folder is replaced, and other files are left alone.\n",
    .examples = "  kzoo report\n"
                "  kzoo report --db fleet.db --label nightly --out public --png\n",
    .shared = "--db --label --out --png", KZ_OWN(report_options, report_defaults));
