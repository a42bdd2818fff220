/* The front page: what is wrong, if anything; what has changed; and then what is fastest. */
#include "report/pages.h"
#include "report/timeline.h"

static void write_last_run(kz_site *site, sqlite3_str *page) {
    static const char commits_sql[] =
        "SELECT DISTINCT " KZ_COMMIT_SQL " AS name FROM run LEFT JOIN result"
        " ON run = run.id WHERE run.id = ?2 AND name != '' ORDER BY name LIMIT 4";
    sqlite3_stmt *run =
        kz_site_query(site, "SELECT count(*), max(started_at), id FROM run WHERE " KZ_DRAWN_RUNS);
    while (kz_next_row(site, run)) {
        int64_t runs = sqlite3_column_int64(run, 0);
        kz_html(page, "%s run%s at %s UTC", kz_count_text(runs).text,
                runs == 1 ? "," : "s, the last", kz_minute_text(kz_column_text(run, 1)).text);
        sqlite3_stmt *commit = kz_site_query_with(site, commits_sql, kz_column_field(run, 2));
        for (int i = 0; kz_next_row(site, commit); i++) {
            kz_html(page, i ? " and " : " of commit ");
            kz_write_commit(site, page, kz_column_text(commit, 0));
        }
        kz_html(page, ".");
    }
}

static void write_verdict(sqlite3_str *page, int failing, int regressions) {
    kz_html(page, "<h1 class=\"verdict %s\">", failing ? "bad" : regressions ? "slow" : "good");
    if (failing)
        kz_html(page, "%s failing variant%s, ", kz_count_text(failing).text, kz_plural(failing));
    else
        kz_html(page, "No failures, ");
    kz_html(page, "%s regression%s</h1>\n", regressions ? kz_count_text(regressions).text : "no",
            kz_plural(regressions));
}

/* An op that is in neither table would have no link to its page. */
static void write_untimed(kz_site *site, sqlite3_str *page) {
    const kz_timed_op *ops = site->ops.items;
    for (int i = 0; i < site->ops.count; i++)
        if (ops[i].count == 0)
            kz_html(page, "<p><a href=\"%s\">%s</a> has failed since it was last timed.</p>\n",
                    kz_op_page(&ops[i]).text, ops[i].name);
}

void kz_write_front_page(kz_site *site, kz_changes *changes, const char *last_night) {
    sqlite3_str *page = kz_begin_page(site, KZ_FRONT_PAGE, "Overview");
    sqlite3_str *news = sqlite3_str_new(NULL);
    int failing = kz_write_unsettled_failures(site, news);
    write_verdict(page, failing, kz_write_slowdowns(site, news, &changes->slowdowns));
    kz_html(page, "<p class=\"muted lead\">");
    write_last_run(site, page);
    if (*last_night)
        kz_html(page, " <a href=\"" KZ_SWEEPS_PAGE "\">The last sweep</a>, %s.", last_night);
    kz_html(page, "</p>\n");
    kz_move_part(site, page, news);
    kz_write_speedups(site, page, &changes->speedups);
    kz_write_sparklines(site, page);
    kz_write_best(site, page);
    write_untimed(site, page);
    kz_write_unverified(site, page);
    kz_end_page(site, page, KZ_FRONT_PAGE);
}
