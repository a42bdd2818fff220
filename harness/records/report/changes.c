/* The overview's regressions and speed-ups. The detector's are each of one variant on one model.
 * Here those of one commit become one item of the page, whatever the cards and variants. */
#include "report/pages.h"
#include "report/timeline.h"

enum { MOST = 500, MOST_CASES = 100, MOST_VARIANTS = 4, MOST_MODELS = 6 };

/* An item is in one of the states of a regression, or is a speed-up. */
enum { FASTER = KZ_REGRESSION_STATES };

static const struct {
    const char *style, *noun, *note;
    int unfolded;
} kinds[] = {
    [KZ_REGRESSION_CONFIRMED] = {"slow", "more regression", "", 4},
    [KZ_REGRESSION_UNCONFIRMED] = {"past", "unconfirmed jump", ": too recent to be sure of", 0},
    [KZ_REGRESSION_ACCEPTED] = {"past", "accepted slowdown", "", 0},
    [FASTER] = {"good", "earlier speed-up", "", 3}};

/* A regression, with the first one of its item and the first of its variant in that item. */
typedef struct {
    const kz_regression *own, *item, *variant;
} part;

typedef KZ_LIST(part) part_list;

static int kind_of(const kz_regression *r) {
    return r->most_ratio < 1 ? FASTER : (int)r->state;
}

static bool are_of_a_variant(const kz_slowdown *a, const kz_slowdown *b) {
    return strcmp(a->series.variant, b->series.variant) == 0 &&
           strcmp(a->series.op, b->series.op) == 0;
}

/* Not a change under one commit, such as of a driver; nor a drift, which no one commit made. */
static bool blames_a_commit(const kz_slowdown *s) {
    return *s->first.commit_id && strcmp(s->first.commit_id, s->good.commit_id) != 0 &&
           s->step.kind != KZ_DRIFT;
}

/* The commits that may be to blame come after `low`, up to `high`. */
static kz_limits suspects_of(kz_site *site, const kz_slowdown *s) {
    double good = kz_commit_of(site, s->good.commit_id)->rank;
    const char *last = s->step.kind == KZ_DRIFT ? s->last.commit_id : s->latest.commit_id;
    return (kz_limits){fmin(good, kz_commit_of(site, s->earliest.commit_id)->rank - 0.5),
                       kz_commit_of(site, last)->rank};
}

/* One card may skip the commit that another timed, and noise may shift a step by a few. */
static bool belongs_with(kz_site *site, const kz_regression *item,
                         const kz_regression *regression) {
    const kz_slowdown *a = item->cases, *b = regression->cases;
    bool of_a_variant = are_of_a_variant(a, b);
    if (kind_of(regression) == KZ_REGRESSION_UNCONFIRMED
            ? !of_a_variant || item->state == KZ_REGRESSION_ACCEPTED
            : kind_of(item) != kind_of(regression))
        return false;
    bool blamed = blames_a_commit(a) && blames_a_commit(b);
    if (blamed && strcmp(a->first.commit_id, b->first.commit_id) == 0)
        return true;
    if (!of_a_variant || (strcmp(a->series.device, b->series.device) == 0 &&
                          strcmp(a->series.label, b->series.label) == 0))
        return false;
    bool drifts = a->step.kind == KZ_DRIFT && b->step.kind == KZ_DRIFT;
    if (!(blamed || drifts) || !*a->first.commit_id || !*b->first.commit_id)
        return false;
    kz_limits x = suspects_of(site, a), y = suspects_of(site, b);
    double rank = kz_commit_of(site, a->first.commit_id)->rank;
    return drifts ? x.low < y.high && y.low < x.high : y.low < rank && rank <= y.high;
}

static int by_item(const void *left, const void *right) {
    const part *a = left, *b = right;
    return KZ_ORDER_BY((int)(a->item - b->item), (int)(a->variant - b->variant),
                       (int)(a->own - b->own));
}

/* The items keep the order of their first regressions. */
static part_list gather_items(kz_site *site, const kz_regressions *all) {
    part_list list = {0};
    for (int i = 0; i < all->count; i++) {
        if (!KZ_PUSH(site, &list, (part){&all->items[i], NULL, &all->items[i]}))
            break;
        part *parts = list.items, *p = &parts[i];
        for (const part *q = parts; q < p && !p->item; q++)
            if (q->own == q->variant && belongs_with(site, q->own, p->own))
                p->item = q->item;
        for (const part *q = parts; q < p && p->item && p->variant == p->own; q++)
            if (q->item == p->item && are_of_a_variant(q->own->cases, p->own->cases))
                p->variant = q->variant;
        p->item = p->item ? p->item : p->own;
    }
    KZ_SORT(&list, by_item);
    return list;
}

/* ---- Writing one ---- */

static int count_cards(kz_site *site, const part *first, const part *end) {
    KZ_LIST(const kz_series *) seen = {0};
    for (const part *p = first; p < end; p++)
        for (const kz_slowdown *s = p->own->cases; s < p->own->cases + p->own->count; s++) {
            int i = 0;
            while (i < seen.count && !kz_share_a_card(seen.items[i], &s->series))
                i++;
            if (i == seen.count)
                KZ_PUSH(site, &seen, &s->series);
        }
    free(seen.items);
    return seen.count;
}

static void write_case(kz_site *site, sqlite3_str *page, const kz_slowdown *s) {
    kz_html(page, "<tr><td>");
    kz_write_link(site, page, s->series.op, s->series.variant, s->series.params);
    kz_html(page,
            "%s</td><td>%s</td><td>%s, %s</td><td class=\"number\">%s to %s</td>"
            "<td class=\"number\">%s</td></tr>",
            kz_variant_name(site, "", s->series.knobs).text,
            kz_case_name(site, s->series.op, s->series.params, s->series.mode).text,
            s->series.device, kz_card_text(s->series.device_uuid).text,
            kz_duration_text(s->step.old_us).text,
            kz_duration_text(s->step.old_us * s->step.ratio).text, kz_step_label(&s->step).text);
}

static void write_cases(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    int count = 0, cards = count_cards(site, first, end), written = 0;
    for (const part *p = first; p < end; p++)
        count += p->own->count;
    if (count == 1)
        return;
    kz_html(page, "<details><summary>%d series%s</summary><table class=\"plain\">", count,
            cards > 1 ? kz_format(" on %d cards", cards).text : "");
    for (const part *p = first; p < end; p++)
        for (int i = 0; i < p->own->count && written++ < MOST_CASES; i++)
            write_case(site, page, &p->own->cases[i]);
    kz_html(page, "</table>");
    kz_write_omitted(page, count - MOST_CASES, "case");
    kz_html(page, "</details>");
}

static void write_variant(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    const kz_slowdown *s = first->own->cases;
    kz_limits ratios = KZ_NO_LIMITS;
    int models = 0;
    bool one_label = true;
    kz_html(page, "<p>");
    kz_write_link(site, page, s->series.op, s->series.variant, s->series.params);
    for (const part *p = first; p < end; p++) {
        const part *same = first;
        while (strcmp(same->own->cases->series.device, p->own->cases->series.device) != 0)
            same++;
        if (same == p && models++ < MOST_MODELS)
            kz_html(page, "%s %s", p == first ? " on" : ",", p->own->cases->series.device);
        one_label &= strcmp(p->own->cases->series.label, s->series.label) == 0;
        kz_widen_limits(&ratios, p->own->least_ratio);
        kz_widen_limits(&ratios, p->own->most_ratio);
    }
    if (models > MOST_MODELS)
        kz_html(page, " and %d more", models - MOST_MODELS);
    kz_html(page, "%s <span class=\"muted\">· ", s->first.verified ? "" : " (unverified)");
    if (end - first == 1 && first->own->count == 1)
        kz_html(page, "%s%s · ",
                kz_case_name(site, s->series.op, s->series.params, s->series.mode).text,
                kz_variant_name(site, "", s->series.knobs).text);
    kz_word least = kz_change_text(ratios.low), most = kz_change_text(ratios.high);
    if (strcmp(least.text, most.text) != 0)
        kz_html(page, "%s to %s · ", least.text, most.text);
    else if (first->own != first->item)
        kz_html(page, "%s · ", most.text);
    kz_html(page, "label %s%s</span></p>", s->series.label, one_label ? "" : " and others");
}

static void write_run(kz_site *site, sqlite3_str *page, const kz_observation *o) {
    if (!*o->commit_id) {
        kz_html(page, "run %s", kz_minute_text(o->started_at).text);
        return;
    }
    kz_write_commit(site, page, o->commit_id);
    kz_html(page, " <span class=\"muted\">(%s)</span>", kz_minute_text(o->started_at).text);
}

static void write_commits(kz_site *site, sqlite3_str *page, const kz_slowdown *s) {
    bool faster = s->step.ratio < 1;
    if (s->step.kind == KZ_ERRATIC)
        kz_html(page, "<b>Erratic:</b> %d%% of the runs are slow. ",
                (int)lround(100 * s->step.share));
    kz_html(page, s->step.kind == KZ_DRIFT ? "<b>A drift</b>, little by little, from "
                  : faster                 ? "Since "
                                           : "First bad ");
    write_run(site, page, &s->first);
    if (s->step.kind == KZ_DRIFT) {
        kz_html(page, " to ");
        write_run(site, page, &s->last);
        return;
    }
    if (!faster) {
        kz_html(page, ", last good ");
        if (blames_a_commit(s) && *s->good.commit_id)
            kz_write_commit(site, page, s->good.commit_id);
        else
            kz_html(page, "%s", kz_minute_text(s->good.started_at).text);
    }
    if (strcmp(s->earliest.commit_id, s->latest.commit_id) != 0) {
        kz_html(page, "; noise allows any from ");
        kz_write_commit_name(site, page, s->earliest.commit_id);
        kz_html(page, " to ");
        kz_write_commit_name(site, page, s->latest.commit_id);
    }
}

static void write_item(kz_site *site, sqlite3_str *page, const part *first, const part *end) {
    const kz_slowdown *s = first->own->cases;
    kz_html(page, "<div class=\"news %s\"><span class=\"tag\">%s</span><div>",
            kinds[kind_of(first->own)].style, kz_change_text(s->step.ratio).text);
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

/* Returns how many items there are of that kind. */
static int write_items(kz_site *site, sqlite3_str *page, const part_list *list, int k) {
    const part *parts = list->items;
    int count = 0, unfolded = kinds[k].unfolded;
    for (int i = 0; i < list->count; i++)
        count += parts[i].own == parts[i].item && kind_of(parts[i].item) == k;
    for (int first = 0, end = 0, written = 0; first < list->count && written < MOST; first = end) {
        while (end < list->count && parts[end].item == parts[first].item)
            end++;
        if (kind_of(parts[first].item) != k)
            continue;
        if (written++ == unfolded)
            kz_html(page, "<details><summary>%s %s%s%s</summary>\n",
                    kz_count_text(count - unfolded).text, kinds[k].noun,
                    kz_plural(count - unfolded), kinds[k].note);
        write_item(site, page, parts + first, parts + end);
    }
    kz_write_omitted(page, count - MOST, k == FASTER ? "speed-up" : "slowdown");
    if (count > unfolded)
        kz_html(page, "</details>\n");
    return count;
}

int kz_write_slowdowns(kz_site *site, sqlite3_str *page, const kz_regressions *slowdowns) {
    part_list list = gather_items(site, slowdowns);
    int regressions = write_items(site, page, &list, KZ_REGRESSION_CONFIRMED);
    write_items(site, page, &list, KZ_REGRESSION_UNCONFIRMED);
    write_items(site, page, &list, KZ_REGRESSION_ACCEPTED);
    free(list.items);
    return regressions;
}

/* By the day, so that of the cards that saw one commit, the one that gained most leads. */
static int latest_first(const void *left, const void *right) {
    const kz_slowdown *a = ((const kz_regression *)left)->cases;
    const kz_slowdown *b = ((const kz_regression *)right)->cases;
    return KZ_ORDER_BY(strncmp(b->first.started_at, a->first.started_at, 10),
                       kz_order_of(a->step.ratio, b->step.ratio), a->group - b->group);
}

void kz_write_speedups(kz_site *site, sqlite3_str *page, kz_regressions *speedups) {
    if (speedups->count == 0)
        return;
    KZ_SORT(speedups, latest_first);
    part_list list = gather_items(site, speedups);
    kz_html(page, "<h2 id=\"speed-ups\">Speed-ups <small>Confirmed, and still there. The latest "
                  "come first.</small></h2>\n");
    write_items(site, page, &list, FASTER);
    free(list.items);
}
