/* The failures, and which of them are still news. */
#include "report/pages.h"

/* A later pass settles a failure if it is of the same case, seed and knobs, on the same model of
 * device, and under the same sanitizer if that found it. One that only timing showed needs a timed
 * pass, since a kernel that caches its answers passes every check. A shrunk failure answers for
 * those of its variant in its run. Sorting once keeps this linear, however often one case fails. */
static const char *const statements[] = {
    "CREATE TEMP TABLE failure AS"
    " WITH suspect AS (SELECT DISTINCT same.id AS point, variant FROM result"
    "  JOIN point ON point.id = point JOIN point AS same USING (op, params)"
    "  WHERE status IN ('fail', 'crash', 'timeout') AND role IS NOT 'mutant'),"
    " tried AS (SELECT result.id, run, op, params, variant, knobs, seed, status, detail, device,"
    "  started_at, " KZ_COMMIT_SQL " AS commit_id, sanitizer,"
    "  CASE status WHEN 'pass' THEN " KZ_RECENCY_SQL " END AS passed_at,"
    "  " KZ_RECENCY_SQL " AS recency,"
    "  median_us NOT NULL AS timed, " KZ_IS_SHRUNK " AS shrunk"
    "  FROM result JOIN run ON run.id = run JOIN point ON point.id = point"
    "  WHERE point IN (SELECT point FROM suspect) AND (+point, variant) IN suspect"
    "  AND status NOT IN ('skip', 'unverified') AND role IS NOT 'mutant' AND " KZ_DRAWN_RUNS "),"
    " judged AS (SELECT *, (recency < CASE WHEN detail GLOB '*; repeat: * bench */* --seed *'"
    "  THEN max(CASE WHEN timed THEN passed_at END)"
    "   OVER (PARTITION BY op, params, variant, knobs, seed, device) WHEN sanitizer IS NULL"
    "  THEN max(passed_at) OVER (PARTITION BY op, params, variant, knobs, seed, device)"
    "  ELSE max(passed_at) OVER (PARTITION BY op, params, variant, knobs, seed, device, sanitizer)"
    "  END) IS 1 AS passed FROM tried)"
    " SELECT *, passed OR min(CASE WHEN shrunk THEN passed END)"
    "  OVER (PARTITION BY run, op, variant) IS 1 AS settled FROM judged WHERE status != 'pass'",
    "CREATE INDEX temp.unsettled_failure ON failure (op, params, variant, knobs, device, recency)"
    " WHERE NOT settled"};

void kz_find_failures(kz_site *site) {
    kz_site_execute(site, statements, KZ_COUNT(statements));
}

enum { OP, VARIANT, PARAMS, STATUS, DETAIL, DEVICE, STARTED, COMMIT, SANITIZER, SETTLED };

static void write_detail(kz_site *site, sqlite3_str *page, const char *detail) {
    static const char lead[] = "; repeat: ";
    const char *command = NULL;
    for (const char *at = detail; (at = strstr(at, lead)); at++)
        command = at;
    sqlite3_str *reason = sqlite3_str_new(NULL);
    sqlite3_str_append(reason, detail, command ? (int)(command - detail) : (int)strlen(detail));
    kz_html(page, "<p>%s</p>", kz_whole_text(site, reason));
    kz_free_string(reason);
    if (command)
        kz_html(page, "<code class=\"command\">%s</code>", command + strlen(lead));
}

void kz_write_failure(kz_site *site, sqlite3_str *page, sqlite3_stmt *row, const char *remark) {
    const char *op = kz_column_text(row, OP), *sanitizer = kz_column_text(row, SANITIZER);
    bool settled = sqlite3_column_int(row, SETTLED);
    kz_html(page, "<div class=\"news %s\"><span class=\"tag\">%s</span><div><p>",
            settled ? "past" : "bad", kz_column_text(row, STATUS));
    kz_write_link(site, page, op, kz_column_text(row, VARIANT), NULL);
    kz_html(page, " on %s%s%s <span class=\"muted\">· %s · ", kz_column_text(row, DEVICE),
            *sanitizer ? " under " : "", sanitizer,
            kz_case_name(site, op, kz_column_text(row, PARAMS), NULL).text);
    if (*kz_column_text(row, COMMIT)) {
        kz_html(page, "commit ");
        kz_write_commit(site, page, kz_column_text(row, COMMIT));
        kz_html(page, ", ");
    }
    kz_html(page, "%s%s%s%s</span></p>", kz_minute_text(kz_column_text(row, STARTED)).text,
            settled ? " · has passed since" : "", *remark ? " · " : "", remark);
    write_detail(site, page, kz_column_text(row, DETAIL));
    kz_html(page, "</div></div>\n");
}

static const char unsettled_rows[] =
    "WITH totals AS (SELECT op, variant, count(*) AS total, max(started_at) AS last,"
    "  count(DISTINCT device) AS devices FROM failure WHERE NOT settled GROUP BY op, variant)"
    " SELECT " KZ_FAILURE_COLUMNS ", total, devices, last FROM (SELECT *, row_number() OVER"
    "  (PARTITION BY op, variant ORDER BY shrunk DESC, recency DESC, id) AS position"
    "  FROM failure WHERE NOT settled) JOIN totals USING (op, variant)"
    " WHERE position = 1 ORDER BY last DESC, op, variant";

enum { TOTAL = KZ_AFTER_FAILURE, DEVICES, LAST };

/* The rest are folded, to keep the regressions on the first screen. */
enum { UNFOLDED = 3, MOST = 500 };

int kz_write_unsettled_failures(kz_site *site, sqlite3_str *page) {
    int count = 0;
    for (sqlite3_stmt *row = kz_site_query(site, unsettled_rows); kz_next_row(site, row);) {
        if (count++ == UNFOLDED)
            kz_html(page, "<details><summary>The other variants that fail</summary>\n");
        int total = sqlite3_column_int(row, TOTAL), devices = sqlite3_column_int(row, DEVICES);
        kz_phrase remark = {""};
        if (total > 1)
            remark =
                kz_phrase_of("one of %s failures%s, the last on %.10s", kz_count_text(total).text,
                             devices > 1 ? kz_format(" on %d models", devices).text : "",
                             kz_column_text(row, LAST));
        if (count <= MOST)
            kz_write_failure(site, page, row, remark.text);
    }
    kz_write_omitted(page, count - MOST, "variant");
    if (count > UNFOLDED)
        kz_html(page, "</details>\n");
    return count;
}
