/* The front page: what is wrong, if anything, and then what is fastest. */
#include "report/pages.h"

#include <string.h>

enum { UNFOLDED = 4, MOST = 500, MOST_CASES = 100 };

static void write_cases(kz_site *site, sqlite3_str *page, const kz_regression *entry) {
    kz_html(page, "<details><summary>%d series%s</summary><table class=\"plain\">", entry->count,
            entry->cards > 1 ? kz_format(" on %d cards", entry->cards).text : "");
    const kz_timed_op *op = kz_find_timed_op(site, entry->lead->op);
    for (int i = 0; op && i < entry->count && i < MOST_CASES; i++) {
        const kz_slowdown *s = &entry->cases[i];
        kz_html(page,
                "<tr><td><a href=\"%s#case-%s\">%s</a>%s</td><td>%s</td><td class=\"number\">%s to "
                "%s</td><td class=\"number\">%s</td></tr>",
                kz_op_page(op).text, KZ_DIGEST(s->params).text,
                kz_case_name(site, s->op, s->params, s->mode).text,
                kz_variant_name(site, "", s->knobs).text, kz_card_text(s->device_uuid).text,
                kz_duration_text(s->step.old_us).text,
                kz_duration_text(s->step.old_us * s->step.ratio).text,
                kz_change_text(s->step.ratio).text);
    }
    kz_html(page, "</table>");
    kz_write_omitted(page, entry->count - MOST_CASES, "case");
    kz_html(page, "</details>");
}

static bool is_unverified(const kz_site *site, const kz_slowdown *s) {
    int64_t unverified = 0;
    kz_field id = kz_integer_field("", true, s->first_result);
    kz_query_integer(site->report->db, "SELECT status = 'unverified' FROM result WHERE id = ?1",
                     &id, 1, &unverified);
    return unverified;
}

static void write_commits(sqlite3_str *page, const kz_slowdown *s) {
    if (!*s->commit_id) {
        kz_html(page, "First bad run %s, last good %s", kz_minute_text(s->started_at).text,
                kz_minute_text(s->good_started_at).text);
        return;
    }
    kz_html(page, "First bad <code>%s</code> (%s), last good <code>%s</code>",
            kz_short_commit(s->commit_id).text, kz_minute_text(s->started_at).text,
            kz_short_commit(s->good_commit_id).text);
    if (strcmp(s->earliest_commit_id, s->latest_commit_id) != 0)
        kz_html(page, "; noise allows any from <code>%s</code> to <code>%s</code>",
                kz_short_commit(s->earliest_commit_id).text,
                kz_short_commit(s->latest_commit_id).text);
}

static void write_regression(kz_site *site, sqlite3_str *page, const kz_regression *entry) {
    const kz_slowdown *s = entry->lead;
    kz_word least = kz_change_text(entry->least_ratio), most = kz_change_text(entry->most_ratio);
    bool spread = strcmp(least.text, most.text) != 0;
    kz_html(page, "<div class=\"news %s\"><span class=\"tag\">%s</span><div><p>",
            kz_is_red(entry) ? "slow" : "past", kz_change_text(s->step.ratio).text);
    kz_write_link(site, page, s->op, s->variant, s->params);
    kz_html(page, " on %s%s <span class=\"muted\">· ", s->device,
            is_unverified(site, s) ? " (unverified)" : "");
    if (entry->count == 1)
        kz_html(page, "%s%s · ", kz_case_name(site, s->op, s->params, s->mode).text,
                kz_variant_name(site, "", s->knobs).text);
    else if (spread)
        kz_html(page, "%s to %s · ", least.text, most.text);
    kz_html(page, "label %s</span></p><p>", s->label);
    write_commits(page, s);
    kz_html(page, ". Cause: %s.</p>", s->step.cause);
    if (entry->count > 1)
        write_cases(site, page, entry);
    kz_html(page, "</div></div>\n");
}

typedef enum { RED, UNCONFIRMED, ACCEPTED, KINDS } kind;

static kind kind_of(const kz_regression *entry) {
    return entry->accepted ? ACCEPTED : entry->confirmed ? RED : UNCONFIRMED;
}

/* Returns how many there are of that kind. */
static int write_regressions(kz_site *site, sqlite3_str *page, const kz_regressions *all, kind k) {
    static const char *const words[KINDS][2] = {{"more regression", ""},
                                                {"unconfirmed jump", ": too recent to be sure of"},
                                                {"accepted slowdown", ""}};
    int count = 0, unfolded = k == RED ? UNFOLDED : 0;
    for (int i = 0; i < all->entry_count; i++)
        count += kind_of(&all->entries[i]) == k;
    for (int i = 0, written = 0; i < all->entry_count && written < MOST; i++) {
        if (kind_of(&all->entries[i]) != k)
            continue;
        if (written++ == unfolded)
            kz_html(page, "<details><summary>%s %s%s%s</summary>\n",
                    kz_count_text(count - unfolded).text, words[k][0], kz_plural(count - unfolded),
                    words[k][1]);
        write_regression(site, page, &all->entries[i]);
    }
    kz_write_omitted(page, count - MOST, "slowdown");
    if (count > unfolded)
        kz_html(page, "</details>\n");
    return count;
}

static kz_status write_last_run(void *page, sqlite3_stmt *row) {
    int64_t runs = sqlite3_column_int64(row, 0);
    kz_html(page, "%s run%s at %s UTC", kz_count_text(runs).text, runs == 1 ? "," : "s, the last",
            kz_minute_text(kz_column_text(row, 1)).text);
    if (*kz_column_text(row, 2))
        kz_html(page, " of commit <code>%s</code>", kz_short_commit(kz_column_text(row, 2)).text);
    kz_html(page, ".");
    return KZ_OK;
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

void kz_write_front_page(kz_site *site, const kz_regressions *regressions, const char *last_night) {
    sqlite3_str *page = kz_begin_page(site, KZ_FRONT_PAGE, "Overview");
    sqlite3_str *news = sqlite3_str_new(NULL);
    int failing = kz_write_standing_failures(site, news);
    write_verdict(page, failing, write_regressions(site, news, regressions, RED));
    write_regressions(site, news, regressions, UNCONFIRMED);
    write_regressions(site, news, regressions, ACCEPTED);
    kz_html(page, "<p class=\"muted lead\">");
    kz_site_rows(site, "SELECT count(*), max(started_at), commit_id FROM run WHERE " KZ_DRAWN_RUNS,
                 NULL, write_last_run, page);
    if (*last_night)
        kz_html(page, " <a href=\"" KZ_SWEEPS_PAGE "\">The last sweep</a>, %s.", last_night);
    kz_html(page, "</p>\n");
    kz_move_part(site, page, news);
    kz_write_best(site, page);
    write_untimed(site, page);
    kz_write_unverified(site, page);
    kz_end_page(site, page, KZ_FRONT_PAGE);
}
