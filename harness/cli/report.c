/* `report`: write the site, and say where it is. */
#include "report/report.h"

#include "cli/options.h"

typedef struct {
    bool dirty;
} report_settings;

static const report_settings report_defaults;

static const kz_option report_options[] = {
    {"--dirty", NULL, kz_flag_option, offsetof(report_settings, dirty),
     "take the runs of changed trees and of `compare --base` into the history"},
    {0}};

static kz_status draw(const kz_options *options, bool with_dirty) {
    const char *folder = options->out ? options->out : "plots/report";
    KZ_TRY(kz_draw_report(&(kz_report){kz_database_path(options), options->registry, options->label,
                                       folder, with_dirty, options->png}));
    fprintf(options->json ? stderr : stdout, "Report: %s%s" KZ_FRONT_PAGE "\n", folder,
            kz_ends_with(folder, "/") ? "" : "/");
    return KZ_OK;
}

kz_status kz_report_on(const kz_options *options) {
    return draw(options, false);
}

static kz_status report(const kz_options *options) {
    return draw(options, ((const report_settings *)options->own)->dirty);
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
