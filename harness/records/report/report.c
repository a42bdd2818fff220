/* Drawing a report from start to end, and the means that its pages share. */
#include "report/pages.h"

#include "support/host.h"

#include <search.h>

bool kz_succeeds(kz_site *site, kz_status status) {
    if (site->status == KZ_OK)
        site->status = status;
    return site->status == KZ_OK;
}

const char *kz_keep(kz_site *site, const char *text) {
    return kz_succeeds(site, kz_intern(&site->texts, text, &text)) ? text : "";
}

const char *kz_whole_text(kz_site *site, sqlite3_str *string) {
    if (sqlite3_str_errcode(string) != SQLITE_OK)
        kz_succeeds(site, kz_out_of_memory());
    const char *text = sqlite3_str_value(string);
    return text ? text : "";
}

void kz_save(kz_site *site, const char *file, const char *text) {
    if (site->status == KZ_OK)
        site->status = kz_write_draft(&site->folder, file, text);
}

sqlite3_stmt *kz_site_query_with(kz_site *site, const char *sql, kz_field value) {
    const kz_field fields[] = {kz_text_value(site->report->label), value};
    int count = strstr(sql, "?2") ? 2 : strstr(sql, "?1") != NULL;
    sqlite3_stmt *statement = NULL;
    if (site->status == KZ_OK)
        site->status = kz_interrupted ? kz_fail(KZ_INTERRUPTED, "interrupted")
                                      : kz_prepare(&site->db, sql, fields, count, &statement);
    return statement;
}

sqlite3_stmt *kz_site_query(kz_site *site, const char *sql) {
    return kz_site_query_with(site, sql, (kz_field){0});
}

bool kz_next_row(kz_site *site, sqlite3_stmt *row) {
    int code = site->status == KZ_OK ? sqlite3_step(row) : SQLITE_DONE;
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        site->status = kz_database_error(&site->db);
    sqlite3_finalize(row);
    return false;
}

void kz_site_execute(kz_site *site, const char *const *statements, int count) {
    for (int i = 0; i < count; i++)
        kz_next_row(site, kz_site_query(site, statements[i]));
}

static kz_status write_site(kz_site *site, kz_changes *changes) {
    const kz_report *report = site->report;
    int64_t found = 0;
    KZ_TRY(kz_open_database(&site->db, report->database, KZ_TO_READ));
    /* One transaction, so that every page tells of the same results while others are being stored.
     * Closing the database ends it. */
    KZ_TRY(kz_execute(&site->db, "BEGIN"));
    KZ_TRY(kz_query_integer(&site->db, "SELECT 1 FROM run WHERE " KZ_DRAWN_RUNS " LIMIT 1",
                            KZ_FIELDS(kz_text_value(report->label)), &found));
    if (!found)
        return kz_fail(KZ_UNSUPPORTED, "%s holds no results to draw%s", report->database,
                       report->label ? " under that label" : "");
    KZ_TRY(kz_open_folder(&site->folder, report->folder));
    kz_define_recency(site);
    kz_find_failures(site);
    kz_load_times(site);
    KZ_TRY(site->status);
    kz_write_op_pages(site, changes);
    KZ_TRY(site->status);
    kz_write_devices_page(site);
    kz_write_front_page(site, changes, kz_write_sweeps_page(site).text);
    kz_save(site, "kzoo.css", kz_plot_file("page.css"));
    kz_save(site, "kzoo.js", kz_plot_file("page.js"));
    return site->status;
}

static void free_site(kz_site *site) {
    void *arrays[] = {site->superseded,      site->ops.items,   site->models.items,
                      site->cases.items,     site->times.items, site->palette.items,
                      site->sparklines.items};
    for (int i = 0; i < KZ_COUNT(arrays); i++)
        free(arrays[i]);
    tdestroy(site->texts, free);
    tdestroy(site->commits, free);
    kz_free_commits(&site->order);
    kz_free_history(&site->history);
    kz_free_queue(&site->queue);
    kz_close_folder(&site->folder);
}

kz_status kz_draw_report(const kz_report *report) {
    if (!kz_has_gnuplot())
        return kz_fail(KZ_UNSUPPORTED,
                       "gnuplot is not installed; to draw the results, copy %s to a host that has "
                       "it, and run `kzoo report --db FILE` there",
                       report->database);
    kz_site site = {report, .folder = {.fd = -1, .draft = -1}};
    kz_changes changes = {0};
    kz_status status = write_site(&site, &changes);
    kz_close_database(&site.db);
    if (status == KZ_OK)
        status = kz_draw_queue(&site.queue, &site.folder);
    if (status == KZ_OK)
        status = kz_publish_drafts(&site.folder);
    kz_free_regressions(&changes.slowdowns);
    kz_free_regressions(&changes.speedups);
    free_site(&site);
    return status;
}
