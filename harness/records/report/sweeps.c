/* The sweeps: a grid with a row for each night, model of device and sanitizer, and a column for
 * each op; and below it, each night's failures. */
#include "report/pages.h"

/* The runs of a night share a seed, but a seed can be used again: a pause of 18 hours starts a new
 * night. A night's shards are counted over all devices, as a cluster may deal them to any. */
static const char *const statements[] = {
    "CREATE TEMP TABLE sweep AS WITH"
    " paused AS (SELECT *, julianday(started_at) - julianday(lag(started_at)"
    "  OVER (PARTITION BY sweep_seed ORDER BY started_at)) > 0.75 IS 1 AS anew"
    "  FROM run WHERE command = 'sweep' AND " KZ_DRAWN_RUNS "),"
    " numbered AS (SELECT *, sum(anew) OVER (PARTITION BY sweep_seed ORDER BY started_at) AS use"
    "  FROM paused),"
    " dated AS (SELECT *, min(started_at) OVER (PARTITION BY sweep_seed, use) AS began"
    "  FROM numbered)"
    " SELECT id, began, sweep_seed, device, sanitizer, shard, finished_at, unstored,"
    "  coalesce((SELECT max(revision.commit_id) FROM result JOIN revision ON revision.id = revision"
    "   WHERE run = dated.id), commit_id) AS commit_id,"
    "  dense_rank() OVER (ORDER BY began DESC, sweep_seed) AS night,"
    "  dense_rank() OVER (ORDER BY began DESC, sweep_seed, device, sanitizer) AS line FROM dated",

    "CREATE TEMP TABLE tally AS SELECT line, op, sum(n * (status = 'pass')) AS passed,"
    "  max(sum(n * (status IN ('fail', 'crash', 'timeout') AND NOT shrunk)), sum(shrunk))"
    "  AS failed,"
    "  sum(n * (status = 'skip')) AS skipped,"
    "  sum(n * (status = 'unverified')) AS unverified FROM"
    " (SELECT line, op, status, " KZ_IS_SHRUNK " AS shrunk, 1 AS n"
    "   FROM sweep CROSS JOIN result ON run = sweep.id JOIN point ON point.id = point"
    "   WHERE role IS NOT 'mutant'"
    "  UNION ALL SELECT line, ops.key, counts.key, 0,"
    "   min(max(CAST(counts.value AS INTEGER), 0), 1e12)"
    "   FROM sweep, json_each(CASE WHEN json_valid(unstored) THEN unstored ELSE '{}' END) AS ops,"
    "   json_each(CASE ops.type WHEN 'object' THEN ops.value ELSE '{}' END) AS counts)"
    " GROUP BY line, op",
    "CREATE INDEX temp.tally_by_line ON tally (line, op)",

    "CREATE TEMP TABLE absent AS SELECT night, sum(max(wanted - present, 0)) AS shards FROM"
    " (SELECT night, min(CAST(substr(shard, instr(shard, '/') + 1) AS INTEGER), 1e6) AS wanted,"
    "  count(DISTINCT shard) AS present FROM sweep WHERE shard IS NOT NULL"
    "  GROUP BY night, sanitizer, wanted) GROUP BY night"};

static const char line_rows[] =
    "SELECT line, night, began, sweep_seed, max(commit_id), count(DISTINCT commit_id), device,"
    " sanitizer, count(*), sum(finished_at IS NULL), shards"
    " FROM sweep LEFT JOIN absent USING (night) GROUP BY line ORDER BY line";

enum { LINE, NIGHT, BEGAN, SEED, COMMIT, COMMITS, DEVICE, SANITIZER, RUNS, CUT_SHORT, ABSENT };

typedef struct {
    int64_t passed, failed, skipped, unverified;
} counts;

typedef struct {
    kz_site *site;
    sqlite3_str *page;
    KZ_LIST(const char *) ops; /* the columns */
    int night;
    counts last_night;
    int cut_short, absent; /* on the last night */
    kz_word date;
} grid;

static kz_word brief(int64_t count) {
    if (count < 1000)
        return kz_count_text(count);
    double scaled = (double)count / (count < 999500 ? 1e3 : 1e6);
    return kz_format("%.*f%s", scaled < 9.95, scaled, count < 999500 ? "k" : "M");
}

static kz_phrase counts_text(counts c) {
    kz_phrase text = kz_phrase_of("%s passed, %s failed, %s skipped", kz_count_text(c.passed).text,
                                  kz_count_text(c.failed).text, kz_count_text(c.skipped).text);
    if (c.unverified)
        kz_append(text.text, sizeof text.text, ", %s unverified", kz_count_text(c.unverified).text);
    return text;
}

static void write_cell(grid *g, sqlite3_stmt *row) {
    const char *op = kz_column_text(row, 0);
    counts c = {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)};

    kz_html(g->page, "<td class=\"%s\" data-tip=\"%s\t%s\">",
            c.failed   ? "bad"
            : c.passed ? "good"
                       : "skipped",
            op, counts_text(c).text);
    if (c.failed)
        kz_html(g->page, "<a href=\"#night-%d\">✕\u00A0%s</a></td>", g->night,
                brief(c.failed).text);
    else
        kz_html(g->page, "%s</td>",
                c.passed       ? brief(c.passed).text
                : c.unverified ? "unverified"
                               : "skip");
    if (g->night == 1)
        g->last_night =
            (counts){g->last_night.passed + c.passed, g->last_night.failed + c.failed,
                     g->last_night.skipped + c.skipped, g->last_night.unverified + c.unverified};
}

/* The line's counts come in the order of the columns, and lack the ops that it did not run. */
static void write_cells(grid *g, kz_field line) {
    static const char sql[] =
        "SELECT op, passed, failed, skipped, unverified FROM tally WHERE line = ?2 ORDER BY op";
    sqlite3_stmt *row = kz_site_query_with(g->site, sql, line);
    bool has_row = kz_next_row(g->site, row);
    for (int i = 0; i < g->ops.count; i++)
        if (has_row && strcmp(g->ops.items[i], kz_column_text(row, 0)) == 0) {
            write_cell(g, row);
            has_row = kz_next_row(g->site, row);
        } else {
            kz_html(g->page, "<td></td>");
        }
}

static void write_line(grid *g, sqlite3_stmt *row) {
    int night = sqlite3_column_int(row, NIGHT), absent = sqlite3_column_int(row, ABSENT);
    int cut_short = sqlite3_column_int(row, CUT_SHORT);
    bool first = night != g->night;
    kz_word date = kz_format("%.10s", kz_column_text(row, BEGAN));
    g->night = night;
    if (first) {
        kz_html(g->page, "<tr class=\"night\"><th data-tip=\"%s UTC\tseed %s\">%s</th><td>",
                kz_minute_text(kz_column_text(row, BEGAN)).text, kz_column_text(row, SEED),
                date.text);
        kz_write_commit_name(g->site, g->page, kz_column_text(row, COMMIT));
        kz_html(g->page, "%s</td>", sqlite3_column_int(row, COMMITS) > 1 ? "+" : "");
    } else {
        kz_html(g->page, "<tr><th></th><td></td>");
    }
    kz_html(g->page, "<td>%s <span class=\"muted\">%s</span></td>", kz_column_text(row, DEVICE),
            kz_column_text(row, SANITIZER));
    write_cells(g, kz_column_field(row, LINE));
    kz_html(g->page, "<td class=\"behind\">");
    if (cut_short)
        kz_html(g->page, "%d of %d cut short ", cut_short, sqlite3_column_int(row, RUNS));
    if (absent && first)
        kz_html(g->page, "%d shard%s missing", absent, kz_plural(absent));
    kz_html(g->page, "</td></tr>\n");
    if (night == 1) {
        g->date = date;
        g->absent = absent;
        g->cut_short += cut_short;
    }
}

/* ---- The failures ---- */

/* Each variant's leading failure, and then its others. */
static const char failure_rows[] =
    "SELECT " KZ_FAILURE_COLUMNS ", night, began, sweep_seed,"
    " row_number() OVER (PARTITION BY night, op, variant, device ORDER BY shrunk DESC, id)"
    " AS position, count(*) OVER (PARTITION BY night, op, variant, device)"
    " FROM failure JOIN (SELECT id AS run, night, began, sweep_seed FROM sweep) USING (run)"
    " ORDER BY night, op, variant, device, position";

enum { ITS_NIGHT = KZ_AFTER_FAILURE, ITS_DATE, ITS_SEED, POSITION, TOTAL };
enum { MOST_OF_A_VARIANT = 50 };

static void write_failure(grid *g, sqlite3_stmt *row) {
    int night = sqlite3_column_int(row, ITS_NIGHT), position = sqlite3_column_int(row, POSITION);
    int total = sqlite3_column_int(row, TOTAL);
    if (night != g->night)
        kz_html(g->page, "<h3 id=\"night-%d\">%s UTC <small>seed %s</small></h3>\n", night,
                kz_minute_text(kz_column_text(row, ITS_DATE)).text, kz_column_text(row, ITS_SEED));
    g->night = night;
    if (position == 2)
        kz_html(g->page, "<details class=\"others\"><summary>%s more of this variant</summary>\n",
                kz_count_text(total - 1).text);
    if (position <= MOST_OF_A_VARIANT)
        kz_write_failure(g->site, g->page, row, "");
    if (position > 1 && position == total) {
        kz_write_omitted(g->page, total - MOST_OF_A_VARIANT, "failure");
        kz_html(g->page, "</details>\n");
    }
}

static kz_phrase sum_up(const grid *g) {
    kz_phrase line = kz_phrase_of("on %s: %s", g->date.text, counts_text(g->last_night).text);
    if (g->cut_short)
        kz_append(line.text, sizeof line.text, "; %d run%s cut short", g->cut_short,
                  kz_plural(g->cut_short));
    if (g->absent)
        kz_append(line.text, sizeof line.text, "; %d shard%s missing", g->absent,
                  kz_plural(g->absent));
    return line;
}

kz_phrase kz_write_sweeps_page(kz_site *site) {
    sqlite3_str *page = kz_begin_page(site, KZ_SWEEPS_PAGE, "Sweeps");
    grid g = {site, sqlite3_str_new(NULL)};
    kz_site_execute(site, statements, KZ_COUNT(statements));
    kz_html(page, "<h1>Sweeps <small>Night by night: how many results passed, or after ✕ how many "
                  "failed.</small></h1>\n");
    kz_html(g.page, "<div class=\"scroll tall\"><table class=\"grid\"><thead><tr><th>night</th>"
                    "<th>commit</th><th>device</th>");
    sqlite3_stmt *row = kz_site_query(site, "SELECT DISTINCT op FROM tally ORDER BY op");
    while (kz_next_row(site, row)) {
        KZ_PUSH(site, &g.ops, kz_keep(site, kz_column_text(row, 0)));
        kz_html(g.page, "<th class=\"op\"><span>%s</span></th>", kz_column_text(row, 0));
    }
    kz_html(g.page, "<th></th></tr></thead>\n<tbody>\n");
    for (row = kz_site_query(site, line_rows); kz_next_row(site, row);)
        write_line(&g, row);
    kz_html(g.page, "</tbody></table></div>\n<h2>Failures</h2>\n");
    bool swept = g.night > 0;
    g.night = 0;
    for (row = kz_site_query(site, failure_rows); kz_next_row(site, row);)
        write_failure(&g, row);
    if (g.night == 0)
        kz_html(g.page, "<p class=\"muted\">None.</p>\n");
    if (swept) {
        kz_move_part(site, page, g.page);
    } else {
        kz_free_string(g.page);
        kz_html(page, "<p class=\"muted\">None yet. <code>kzoo sweep --budget 30m</code> runs "
                      "one.</p>\n");
    }
    kz_end_page(site, page, KZ_SWEEPS_PAGE);
    free(g.ops.items);
    return swept ? sum_up(&g) : (kz_phrase){""};
}
