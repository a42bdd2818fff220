/* `regressions --markdown`: a comment for a pull request or an issue. */
#include "cli/slowdowns.h"
#include "history/selection.h"
#include "support/markdown.h"

#include <stdlib.h>

static void add_verdict(kz_markdown *page, const kz_tally *t) {
    if (t->red > 0)
        kz_add_markup(page, "**%d regression%s**", t->red, kz_plural(t->red));
    else if (t->unjudged > 0)
        kz_add_markup(page, "**Not judged**: no regression in the clean trees");
    else
        kz_add_markup(page, "**No regressions**");
    kz_add_markup(page, ", %d unconfirmed, %d accepted in %d series.\n", t->unconfirmed,
                  t->accepted, t->series);
    if (t->unjudged > 0) {
        kz_add_markup(page, "\nThe latest run of %d series is of a changed tree (", t->unjudged);
        kz_add_escaped(page, t->dirty_commit.text);
        kz_add_markup(page, "), and is left out. `--dirty` takes it in.\n");
    }
    kz_end_item(page);
}

static void add_commits(kz_markdown *page, const kz_slowdown *s) {
    kz_add_escaped(page, s->commit_id[0] ? kz_short_commit(s->commit_id).text : s->started_at);
    if (s->step.kind == KZ_DRIFT) {
        kz_add_markup(page, " to ");
        kz_add_escaped(page, s->last_commit_id[0] ? kz_short_commit(s->last_commit_id).text
                                                  : s->last_started_at);
    } else if (s->commit_subject[0]) {
        kz_add_markup(page, " ");
        kz_add_escaped(page, s->commit_subject);
    }
}

static kz_status add_worst_case(kz_markdown *page, const kz_database *db,
                                const kz_regression *entry) {
    const kz_slowdown *worst = entry->cases;
    while (worst->step.ratio < entry->most_ratio)
        worst++;
    char text[4 * KZ_CASE_TEXT_SIZE] = "";
    KZ_TRY(kz_describe_case(db, worst, text, sizeof text));
    kz_add_markup(page, "%s → %s µs", kz_time_text(worst->step.old_us).text,
                  kz_time_text(worst->step.old_us * worst->step.ratio).text);
    kz_add_escaped(page, text);
    if (entry->count > 1)
        kz_add_markup(page, ", and %d more", entry->count - 1);
    return KZ_OK;
}

static kz_status add_row(kz_markdown *page, const kz_database *db, const kz_regression *entry) {
    const kz_slowdown *lead = entry->lead;
    kz_add_markup(page, "| %s | ",
                  entry->accepted    ? "accepted"
                  : entry->confirmed ? "**regression**"
                                     : "unconfirmed");
    kz_add_escaped(page, lead->op);
    kz_add_markup(page, "/");
    kz_add_escaped(page, lead->variant);
    kz_add_markup(page, " | %s | ", kz_slowdown_text(entry).text);
    KZ_TRY(add_worst_case(page, db, entry));
    kz_add_markup(page, " | ");
    kz_add_escaped(page, lead->device);
    if (entry->cards > 1)
        kz_add_markup(page, " (%d cards)", entry->cards);
    if (strcmp(lead->label, "default") != 0) {
        kz_add_markup(page, ", label ");
        kz_add_escaped(page, lead->label);
    }
    kz_add_markup(page, " | ");
    add_commits(page, lead);
    kz_add_markup(page, " | ");
    kz_add_escaped(page, lead->step.cause);
    kz_add_markup(page, " |\n");
    kz_end_item(page);
    return KZ_OK;
}

kz_status kz_print_slowdowns_markdown(const kz_database *db, const kz_regressions *r,
                                      const kz_tally *tally) {
    kz_markdown *page = calloc(1, sizeof *page);
    if (!page)
        return kz_out_of_memory();
    add_verdict(page, tally);
    if (r->entry_count > 0)
        kz_add_markup(page,
                      "\n| state | variant | change | worst case | device | first bad | cause |"
                      "\n|---|---|--:|---|---|---|---|\n");
    kz_status status = KZ_OK;
    for (int i = 0; i < r->entry_count && status == KZ_OK; i++)
        status = add_row(page, db, &r->entries[i]);
    if (status == KZ_OK)
        kz_print_markdown(page, "row", stdout);
    free(page);
    return status;
}
