#include "report/report.h"

#include "report/pages.h"
#include "report/places.h"

static kz_status note_a_row(void *found, sqlite3_stmt *row) {
    *(bool *)found = true;
    return KZ_OK;
}

static kz_status write_site(kz_site *site, kz_changes *changes) {
    const kz_report *report = site->report;
    bool found = false;
    kz_site_rows(site, "SELECT 1 FROM run WHERE " KZ_DRAWN_RUNS " LIMIT 1", NULL, note_a_row,
                 &found);
    KZ_TRY(site->status);
    if (!found)
        return kz_fail(KZ_UNSUPPORTED, "%s holds no results to draw%s", report->db->path,
                       report->filter.label ? " under that label" : "");
    KZ_TRY(kz_open_folder(&site->folder, report->folder));
    kz_find_places(site);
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

kz_status kz_draw_report(const kz_report *report) {
    /* One transaction, so that every page tells of the same results while others are being stored.
     * Rolling it back drops the temporary tables. */
    KZ_TRY(kz_query_rows(report->db, "BEGIN", NULL, 0, NULL, NULL));
    kz_site site = {report, .folder = {.fd = -1, .draft = -1}};
    kz_changes changes = {0};
    kz_status status = write_site(&site, &changes);
    sqlite3_exec(report->db->sql, "ROLLBACK", NULL, NULL, NULL);
    if (status == KZ_OK)
        status = kz_draw_queue(&site.queue, &site.folder);
    if (status == KZ_OK)
        status = kz_publish_drafts(&site.folder);
    kz_free_regressions(&changes.slowdowns);
    kz_free_regressions(&changes.speedups);
    kz_forget_places(&site);
    kz_free_site(&site);
    return status;
}
