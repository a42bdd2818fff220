/* The two axes of a history's chart. */
#include "report/timeline.h"

/* ---- The runs are spaced evenly, so that ten in a minute show as well as ten in a year. They are
 * in the order of their commits, and the variants of one run share its column. ---- */

typedef struct {
    kz_drawn_run *run;
    double rank, seconds;
    int repeat;
} slot;

typedef KZ_LIST(slot) slot_list;

static int in_order(const void *left, const void *right) {
    const slot *a = left, *b = right;
    return KZ_ORDER_BY(kz_order_of(a->rank, b->rank), kz_order_of(a->seconds, b->seconds),
                       a->repeat - b->repeat);
}

/* A line never turns back: its own order is the detector's, and has the last word. */
static void add_slots(kz_site *site, const kz_drawn_series *drawn, slot_list *list) {
    slot last = {NULL, -INFINITY, -INFINITY};
    for (kz_drawn_run *m = drawn->runs; m < drawn->runs + drawn->count; m++) {
        slot next = {m, *m->commit->id ? m->commit->rank : last.rank, m->seconds};
        if (in_order(&next, &last) <= 0)
            next = (slot){m, last.rank, last.seconds, last.repeat + 1};
        KZ_PUSH(site, list, next);
        last = next;
    }
}

static kz_word tick_text(const kz_drawn_run *m, bool within_a_day) {
    const char *text = within_a_day && strlen(m->date) > 11 ? m->date + 11 : m->date;
    return kz_format("%.*s", (int)strspn(text, "0123456789-:"), text);
}

/* Where old commits were timed later, the runs' dates would mislead, so the ticks name commits. */
static kz_word commit_tick(const kz_drawn_run *m) {
    const char *id = m->commit->id;
    size_t size = strspn(id, "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-");
    return kz_format("%.*s", (int)kz_min((int64_t)size, 10), id);
}

kz_scale kz_assign_columns(kz_site *site, const kz_timeline *timeline, kz_word *label) {
    slot_list list = {0};
    for (int t = 0; t < timeline->count; t++)
        add_slots(site, &timeline->drawn[t], &list);
    KZ_SORT(&list, in_order);
    slot *slots = list.items;
    int last = -1;
    bool one_day = true, by_date = true;
    for (int i = 0; i < list.count; i++) {
        if (i == 0 || in_order(&slots[last], &slots[i]) != 0)
            slots[++last] = slots[i];
        slots[i].run->column = last;
        one_day &= strncmp(slots[i].run->date, slots->run->date, 10) == 0;
    }
    for (int i = 1; i <= 2 && last > 0; i++)
        by_date &= slots[i * last / 2].run->seconds >= slots[(i - 1) * last / 2].run->seconds;
    kz_scale scale = {-0.04 * last, 1.04 * last, false, label->text, .gridless = true};
    one_day &= last > 0 && by_date;
    *label =
        kz_format("%s runs%s%.*s, %s", kz_count_text(last + 1).text, one_day ? " on " : "",
                  one_day ? 10 : 0, one_day ? slots->run->date : "", by_date ? "UTC" : "by commit");
    for (int i = 0; i <= 2 && last > 0; i++) {
        const kz_drawn_run *m = slots[i * last / 2].run;
        if (i != 1 || last > 1)
            scale.ticks[scale.tick_count++] =
                (kz_tick){m->column, by_date ? tick_text(m, one_day) : commit_tick(m)};
    }
    free(slots);
    return scale;
}

/* ---- The time is logarithmic. Beside a variant that is 50 times slower a step of 3% would not
 * show, so the stretches where no line runs are cut out. The segments that are left all have one
 * scale: a step of 3% is as tall in each. ---- */

/* In pixels. */
enum { LONE_HEIGHT = 130, HEIGHT = 220, SEGMENT_HEIGHT = 44, GAP = 8, TICK_ROOM = 20 };

static double width_of(kz_limits us) {
    return log(us.high / us.low);
}

static int by_low_end(const void *left, const void *right) {
    return kz_order_of(((const kz_limits *)left)->low, ((const kz_limits *)right)->low);
}

/* Joins the closest two, until those that are left are few and well apart. */
static int join_spans(kz_limits *spans, int count) {
    const double worth_a_cut = 1.06;
    while (count > 1) {
        int at = 1;
        for (int i = 2; i < count; i++)
            at = spans[i].low / spans[i - 1].high < spans[at].low / spans[at - 1].high ? i : at;
        if (count <= KZ_MAX_SEGMENTS && spans[at].low / spans[at - 1].high > worth_a_cut)
            break;
        spans[at - 1].high = fmax(spans[at - 1].high, spans[at].high);
        count--;
        memmove(spans + at, spans + at + 1, (size_t)(count - at) * sizeof *spans);
    }
    return count;
}

double kz_height_in(const kz_segment *segment, double us) {
    double rise = log(fmin(fmax(us, segment->us.low), segment->us.high) / segment->us.low);
    return segment->bottom + rise / width_of(segment->us) * (segment->top - segment->bottom);
}

const kz_segment *kz_segment_of(const kz_time_axis *a, const kz_drawn_series *drawn) {
    const kz_segment *segment = a->segments;
    while (segment < a->segments + a->count - 1 && drawn->span.low > segment->us.high)
        segment++;
    return segment;
}

static void add_ticks(kz_scale *axis, const kz_segment *segment, double unit_us) {
    kz_limits span = {segment->us.low / unit_us, segment->us.high / unit_us};
    int most = (int)fmin(fmax((segment->top - segment->bottom) / TICK_ROOM, 3), KZ_MAX_TICKS - 1);
    kz_scale round = span.high < 5 * span.low ? kz_linear_scale(span, most, "")
                                              : kz_log_scale(span, most, KZ_NUMBERS, "");
    for (const kz_tick *t = round.ticks; t < round.ticks + round.tick_count; t++) {
        double at = kz_height_in(segment, t->at * unit_us);
        int n = axis->tick_count;
        if (t->at >= span.low && t->at <= span.high && n < KZ_MAX_TICKS &&
            (n == 0 || at - axis->ticks[n - 1].at >= 14))
            axis->ticks[axis->tick_count++] = (kz_tick){at, t->text};
    }
}

static void lay_out(kz_time_axis *a, double least_height) {
    static const char *const labels[] = {"time, ns", "time, µs", "time, ms", "time, s"};
    double total = 0, height = fmax(least_height, SEGMENT_HEIGHT * a->count) - GAP * (a->count - 1),
           y = 0;
    for (int i = 0; i < a->count; i++)
        total += width_of(a->segments[i].us);
    int unit = (int)fmin(fmax(floor(log10(a->segments->us.high) / 3) + 1, 0), KZ_COUNT(labels) - 1);
    a->scale.label = labels[unit];
    for (kz_segment *segment = a->segments; segment < a->segments + a->count; segment++) {
        segment->bottom = y;
        segment->top = a->scale.to = y + height * width_of(segment->us) / total;
        y = segment->top + GAP;
        add_ticks(&a->scale, segment, pow(1000, unit - 1));
    }
}

/* Each line gets 3% to spare or more, so that noise looks as small as it is; and a flat one beside
 * a large step gets enough for its segment to be seen. */
kz_time_axis kz_make_time_axis(kz_site *site, const kz_drawn_series *drawn, int count) {
    kz_time_axis a = {{{{1, 2}}}, 1};
    KZ_LIST(kz_limits) list = {0};
    double widest = 0;
    for (int t = 0; t < count; t++)
        widest = fmax(widest, width_of(drawn[t].span));
    double room = fmax(0.16 * widest, 0.03);
    for (int t = 0; t < count; t++)
        KZ_PUSH(site, &list,
                (kz_limits){drawn[t].span.low / exp(room), drawn[t].span.high * exp(room)});
    KZ_SORT(&list, by_low_end);
    kz_limits *spans = list.items;
    if (spans)
        a.count = join_spans(spans, list.count);
    for (int i = 0; spans && i < a.count; i++)
        a.segments[i].us = spans[i];
    free(spans);
    lay_out(&a, strcmp(drawn->series.variant, drawn[count - 1].series.variant) == 0 ? LONE_HEIGHT
                                                                                    : HEIGHT);
    return a;
}
