/* A history's runs are spaced evenly, so that ten in a minute show as well as ten in a year. They
 * are in the order of their commits, and the variants of one run share its column. */
#include "report/timeline.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    kz_moment *moment;
    double place, seconds;
    int repeat;
} slot;

static int in_order(const void *left, const void *right) {
    const slot *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return a->repeat - b->repeat;
}

/* A line never turns back: its own order is the detector's, and has the last word. */
static void add_slots(kz_site *site, const kz_track *track, kz_list *list) {
    slot last = {NULL, -INFINITY, -INFINITY};
    for (kz_moment *m = track->moments; m < track->moments + track->count; m++) {
        slot next = {m, *m->commit->id ? m->commit->place : last.place, m->seconds};
        if (in_order(&next, &last) <= 0)
            next = (slot){m, last.place, last.seconds, last.repeat + 1};
        slot *added = kz_push(site, list, sizeof *added);
        if (added)
            *added = last = next;
    }
}

static kz_word tick_text(const kz_moment *m, bool within_a_day) {
    const char *text = within_a_day && strlen(m->date) > 11 ? m->date + 11 : m->date;
    return kz_format("%.*s", (int)strspn(text, "0123456789-:"), text);
}

/* Where old commits were timed later, the runs' dates would mislead, so the ticks name commits. */
static kz_word commit_tick(const kz_moment *m) {
    const char *id = m->commit->id;
    size_t size = strspn(id, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-");
    return kz_format("%.*s", (int)kz_min((int64_t)size, 10), id);
}

kz_scale kz_assign_columns(kz_site *site, const kz_timeline *timeline, kz_word *label) {
    kz_list list = {0};
    for (int t = 0; t < timeline->count; t++)
        add_slots(site, &timeline->tracks[t], &list);
    kz_sort(&list, sizeof(slot), in_order);
    slot *slots = list.items;
    int last = -1;
    bool one_day = true, by_date = true;
    for (int i = 0; i < list.count; i++) {
        if (i == 0 || in_order(&slots[last], &slots[i]) != 0)
            slots[++last] = slots[i];
        slots[i].moment->column = last;
        one_day &= strncmp(slots[i].moment->date, slots->moment->date, 10) == 0;
    }
    for (int i = 1; i <= 2 && last > 0; i++)
        by_date &= slots[i * last / 2].moment->seconds >= slots[(i - 1) * last / 2].moment->seconds;
    kz_scale scale = {-0.04 * last, 1.04 * last, false, label->text, .gridless = true};
    one_day &= last > 0 && by_date;
    *label = kz_format("%s runs%s%.*s, %s", kz_count_text(last + 1).text, one_day ? " on " : "",
                       one_day ? 10 : 0, one_day ? slots->moment->date : "",
                       by_date ? "UTC" : "by commit");
    for (int i = 0; i <= 2 && last > 0; i++) {
        const kz_moment *m = slots[i * last / 2].moment;
        if (i != 1 || last > 1)
            scale.ticks[scale.tick_count++] =
                (kz_tick){m->column, by_date ? tick_text(m, one_day) : commit_tick(m)};
    }
    free(slots);
    return scale;
}
