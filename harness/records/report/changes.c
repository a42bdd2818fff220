/* The overview's regressions and speed-ups. The detector's entries are each of one variant on one
 * model. Here those of one commit are told as one story, whatever the cards and variants. */
#include "report/commits.h"
#include "report/pages.h"
#include "report/track.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 500, MOST_CASES = 100, MOST_VARIANTS = 4, MOST_MODELS = 6 };

typedef enum { RED, UNCONFIRMED, ACCEPTED, FASTER } kind;

static const struct {
    const char *style, *noun, *note;
    int unfolded;
} kinds[] = {[RED] = {"slow", "more regression", "", 4},
             [UNCONFIRMED] = {"past", "unconfirmed jump", ": too recent to be sure of", 0},
             [ACCEPTED] = {"past", "accepted slowdown", "", 0},
             [FASTER] = {"good", "earlier speed-up", "", 3}};

/* An entry, with the first entries of its story and of its variant in that story. */
typedef struct {
    const kz_regression *entry, *story, *variant;
} part;

static kind kind_of(const kz_regression *entry) {
    if (entry->most_ratio < 1)
        return FASTER;
    return entry->accepted ? ACCEPTED : entry->confirmed ? RED : UNCONFIRMED;
}

static bool are_of_a_variant(const kz_slowdown *a, const kz_slowdown *b) {
    return strcmp(a->variant, b->variant) == 0 && strcmp(a->op, b->op) == 0;
}

/* Not a change under one commit, such as of a driver; nor a drift, which no one commit made. */
static bool blames_a_commit(const kz_slowdown *s) {
    return *s->commit_id && strcmp(s->commit_id, s->good_commit_id) != 0 &&
           s->step.kind != KZ_DRIFT;
}

/* The commits that may be to blame come after `low`, up to `high`. */
static kz_limits suspects_of(kz_site *site, const kz_slowdown *s) {
    double good = kz_commit_of(site, s->good_commit_id)->place;
    const char *last = s->step.kind == KZ_DRIFT ? s->last_commit_id : s->latest_commit_id;
    return (kz_limits){fmin(good, kz_commit_of(site, s->earliest_commit_id)->place - 0.5),
                       kz_commit_of(site, last)->place};
}

/* One card may skip the commit that another timed, and noise may shift a step by a few. */
static bool belongs_with(kz_site *site, const kz_regression *story, const kz_regression *entry) {
    const kz_slowdown *a = story->lead, *b = entry->lead;
    bool of_a_variant = are_of_a_variant(a, b);
    if (kind_of(entry) == UNCONFIRMED ? !of_a_variant || story->accepted
                                      : kind_of(story) != kind_of(entry))
        return false;
    bool blamed = blames_a_commit(a) && blames_a_commit(b);
    if (blamed && strcmp(a->commit_id, b->commit_id) == 0)
        return true;
    if (!of_a_variant || (strcmp(a->device, b->device) == 0 && strcmp(a->label, b->label) == 0))
        return false;
    bool drifts = a->step.kind == KZ_DRIFT && b->step.kind == KZ_DRIFT;
    if (!(blamed || drifts) || !*a->commit_id || !*b->commit_id)
        return false;
    kz_limits x = suspects_of(site, a), y = suspects_of(site, b);
    double place = kz_commit_of(site, a->commit_id)->place;
    return drifts ? x.low < y.high && y.low < x.high : y.low < place && place <= y.high;
}

static int by_story(const void *left, const void *right) {
    const part *a = left, *b = right;
    if (a->story != b->story)
        return (int)(a->story - b->story);
    return (int)(a->variant != b->variant ? a->variant - b->variant : a->entry - b->entry);
}

/* The stories keep the order of their first entries. */
static kz_list gather_stories(kz_site *site, const kz_regressions *all) {
    kz_list list = {0};
    for (int i = 0; i < all->entry_count && kz_push(site, &list, sizeof(part)); i++) {
        part *parts = list.items, *p = &parts[i];
        *p = (part){&all->entries[i], NULL, &all->entries[i]};
        for (const part *q = parts; q < p && !p->story; q++)
            if (q->entry == q->variant && belongs_with(site, q->entry, p->entry))
                p->story = q->story;
        for (const part *q = parts; q < p && p->story && p->variant == p->entry; q++)
            if (q->story == p->story && are_of_a_variant(q->entry->lead, p->entry->lead))
                p->variant = q->variant;
        p->story = p->story ? p->story : p->entry;
    }
    kz_sort(&list, sizeof(part), by_story);
    return list;
}

/* ---- Telling one ---- */

static int count_cards(kz_site *site, const part *first, const part *end) {
    kz_list list = {0};
    for (const part *p = first; p < end; p++)
        for (const kz_slowdown *s = p->entry->cases; s < p->entry->cases + p->entry->count; s++) {
            const kz_slowdown **seen = list.items;
            int i = 0;
            while (i < list.count && (strcmp(seen[i]->device_uuid, s->device_uuid) != 0 ||
                                      strcmp(seen[i]->device, s->device) != 0))
                i++;
            const kz_slowdown **added =
                i == list.count ? kz_push(site, &list, sizeof(kz_slowdown *)) : NULL;
            if (added)
                *added = s;
        }
    free(list.items);
    return list.count;
}

static void write_case(kz_site *site, sqlite3_str *page, const kz_slowdown *s) {
    kz_html(page, "<tr><td>");
    kz_write_link(site, page, s->op, s->variant, s->params);
    kz_html(page,
            "%s</td><td>%s</td><td>%s, %s</td><td class=\"number\">%s to %s</td>"
            "<td class=\"number\">%s</td></tr>",
            kz_variant_name(site, "", s->knobs).text,
            kz_case_name(site, s->op, s->params, s->mode).text, s->device,
            kz_card_text(s->device_uuid).text, kz_duration_text(s->step.old_us).text,
            kz_duration_text(s->step.old_us * s->step.ratio).text, kz_step_label(&s->step).text);
}

static void write_cases(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    int count = 0, cards = count_cards(site, first, end), written = 0;
    for (const part *p = first; p < end; p++)
        count += p->entry->count;
    if (count == 1)
        return;
    kz_html(page, "<details><summary>%d series%s</summary><table class=\"plain\">", count,
            cards > 1 ? kz_format(" on %d cards", cards).text : "");
    for (const part *p = first; p < end; p++)
        for (int i = 0; i < p->entry->count && written++ < MOST_CASES; i++)
            write_case(site, page, &p->entry->cases[i]);
    kz_html(page, "</table>");
    kz_write_omitted(page, count - MOST_CASES, "case");
    kz_html(page, "</details>");
}

static bool is_unverified(const kz_site *site, const kz_slowdown *s) {
    int64_t unverified = 0;
    kz_field id = kz_integer_field("", true, s->first_result);
    kz_query_integer(site->report->db, "SELECT status = 'unverified' FROM result WHERE id = ?1",
                     &id, 1, &unverified);
    return unverified;
}

static void write_variant(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    const kz_slowdown *s = first->entry->lead;
    kz_limits ratios = KZ_NO_LIMITS;
    int models = 0;
    bool one_label = true;
    kz_html(page, "<p>");
    kz_write_link(site, page, s->op, s->variant, s->params);
    for (const part *p = first; p < end; p++) {
        const part *same = first;
        while (strcmp(same->entry->lead->device, p->entry->lead->device) != 0)
            same++;
        if (same == p && models++ < MOST_MODELS)
            kz_html(page, "%s %s", p == first ? " on" : ",", p->entry->lead->device);
        one_label &= strcmp(p->entry->lead->label, s->label) == 0;
        kz_widen_limits(&ratios, p->entry->least_ratio);
        kz_widen_limits(&ratios, p->entry->most_ratio);
    }
    if (models > MOST_MODELS)
        kz_html(page, " and %d more", models - MOST_MODELS);
    kz_html(page, "%s <span class=\"muted\">· ", is_unverified(site, s) ? " (unverified)" : "");
    if (end - first == 1 && first->entry->count == 1)
        kz_html(page, "%s%s · ", kz_case_name(site, s->op, s->params, s->mode).text,
                kz_variant_name(site, "", s->knobs).text);
    kz_word least = kz_change_text(ratios.low), most = kz_change_text(ratios.high);
    if (strcmp(least.text, most.text) != 0)
        kz_html(page, "%s to %s · ", least.text, most.text);
    else if (first->entry != first->story)
        kz_html(page, "%s · ", most.text);
    kz_html(page, "label %s%s</span></p>", s->label, one_label ? "" : " and others");
}

static void write_run(kz_site *site, sqlite3_str *page, const char *commit, const char *when) {
    if (!*commit) {
        kz_html(page, "run %s", kz_minute_text(when).text);
        return;
    }
    kz_write_commit(site, page, commit);
    kz_html(page, " <span class=\"muted\">(%s)</span>", kz_minute_text(when).text);
}

static void write_commits(kz_site *site, sqlite3_str *page, const kz_slowdown *s) {
    bool faster = s->step.ratio < 1;
    if (s->step.kind == KZ_ERRATIC)
        kz_html(page, "<b>Erratic:</b> %d%% of the runs are slow. ",
                (int)lround(100 * s->step.share));
    kz_html(page, s->step.kind == KZ_DRIFT ? "<b>A drift</b>, little by little, from "
                  : faster                 ? "Since "
                                           : "First bad ");
    write_run(site, page, s->commit_id, s->started_at);
    if (s->step.kind == KZ_DRIFT) {
        kz_html(page, " to ");
        write_run(site, page, s->last_commit_id, s->last_started_at);
        return;
    }
    if (!faster) {
        kz_html(page, ", last good ");
        if (blames_a_commit(s) && *s->good_commit_id)
            kz_write_commit(site, page, s->good_commit_id);
        else
            kz_html(page, "%s", kz_minute_text(s->good_started_at).text);
    }
    if (strcmp(s->earliest_commit_id, s->latest_commit_id) != 0) {
        kz_html(page, "; noise allows any from ");
        kz_write_commit_name(site, page, s->earliest_commit_id);
        kz_html(page, " to ");
        kz_write_commit_name(site, page, s->latest_commit_id);
    }
}

static void write_story(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    const kz_slowdown *s = first->entry->lead;
    kz_html(page, "<div class=\"news %s\"><span class=\"tag\">%s</span><div>",
            kinds[kind_of(first->entry)].style, kz_change_text(s->step.ratio).text);
    int variants = 0;
    for (const part *p = first, *next = p; p < end; p = next) {
        while (next < end && next->variant == p->variant)
            next++;
        if (variants++ < MOST_VARIANTS)
            write_variant(site, page, p, next);
    }
    if (variants > MOST_VARIANTS)
        kz_html(page, "<p class=\"muted\">and %d more variant%s</p>", variants - MOST_VARIANTS,
                kz_plural(variants - MOST_VARIANTS));
    kz_html(page, "<p>");
    write_commits(site, page, s);
    kz_html(page, *s->step.cause ? ". Cause: %s.</p>" : ".</p>", s->step.cause);
    write_cases(site, page, first, end);
    kz_html(page, "</div></div>\n");
}

/* Returns how many stories there are of that kind. */
static int write_stories(kz_site *site, sqlite3_str *page, const kz_list *list, kind k) {
    const part *parts = list->items;
    int count = 0, unfolded = kinds[k].unfolded;
    for (int i = 0; i < list->count; i++)
        count += parts[i].entry == parts[i].story && kind_of(parts[i].story) == k;
    for (int first = 0, end = 0, written = 0; first < list->count && written < MOST; first = end) {
        while (end < list->count && parts[end].story == parts[first].story)
            end++;
        if (kind_of(parts[first].story) != k)
            continue;
        if (written++ == unfolded)
            kz_html(page, "<details><summary>%s %s%s%s</summary>\n",
                    kz_count_text(count - unfolded).text, kinds[k].noun,
                    kz_plural(count - unfolded), kinds[k].note);
        write_story(site, page, parts + first, parts + end);
    }
    kz_write_omitted(page, count - MOST, k == FASTER ? "speed-up" : "slowdown");
    if (count > unfolded)
        kz_html(page, "</details>\n");
    return count;
}

int kz_write_slowdowns(kz_site *site, sqlite3_str *page, const kz_regressions *slowdowns) {
    kz_list list = gather_stories(site, slowdowns);
    int regressions = write_stories(site, page, &list, RED);
    write_stories(site, page, &list, UNCONFIRMED);
    write_stories(site, page, &list, ACCEPTED);
    free(list.items);
    return regressions;
}

/* By the day, so that of the cards that saw one commit, the one that gained most leads. */
static int latest_first(const void *left, const void *right) {
    const kz_slowdown *a = ((const kz_regression *)left)->lead;
    const kz_slowdown *b = ((const kz_regression *)right)->lead;
    int order = strncmp(b->started_at, a->started_at, 10);
    order = order ? order : (a->step.ratio > b->step.ratio) - (a->step.ratio < b->step.ratio);
    return order ? order : a->entry - b->entry;
}

void kz_write_speedups(kz_site *site, sqlite3_str *page, kz_regressions *speedups) {
    if (speedups->entry_count == 0)
        return;
    qsort(speedups->entries, (size_t)speedups->entry_count, sizeof(kz_regression), latest_first);
    kz_list list = gather_stories(site, speedups);
    kz_html(page, "<h2 id=\"speed-ups\">Speed-ups <small>Confirmed, and still there. The latest "
                  "come first.</small></h2>\n");
    write_stories(site, page, &list, FASTER);
    free(list.items);
}
