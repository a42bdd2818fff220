#include "report/lanes.h"

#include <stdlib.h>

/* In pixels. */
enum { LONE_HEIGHT = 130, HEIGHT = 220, HEIGHT_A_LANE = 44, GAP = 8, TICK_ROOM = 20 };

static double width_of(kz_limits us) {
    return log(us.high / us.low);
}

static int by_low_end(const void *left, const void *right) {
    const kz_limits *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

/* Joins the closest two, until those that are left are few and well apart. */
static int join_spans(kz_limits *spans, int count) {
    const double worth_a_cut = 1.06;
    while (count > 1) {
        int at = 1;
        for (int i = 2; i < count; i++)
            at = spans[i].low / spans[i - 1].high < spans[at].low / spans[at - 1].high ? i : at;
        if (count <= KZ_MAX_LANES && spans[at].low / spans[at - 1].high > worth_a_cut)
            break;
        spans[at - 1].high = fmax(spans[at - 1].high, spans[at].high);
        count--;
        memmove(spans + at, spans + at + 1, (size_t)(count - at) * sizeof *spans);
    }
    return count;
}

double kz_height_in(const kz_lane *lane, double us) {
    double place = log(fmin(fmax(us, lane->us.low), lane->us.high) / lane->us.low);
    return lane->bottom + place / width_of(lane->us) * (lane->top - lane->bottom);
}

const kz_lane *kz_lane_of(const kz_lanes *l, const kz_track *track) {
    const kz_lane *lane = l->lanes;
    while (lane < l->lanes + l->count - 1 && track->span.low > lane->us.high)
        lane++;
    return lane;
}

static void add_ticks(kz_scale *axis, const kz_lane *lane, double unit_us) {
    kz_limits span = {lane->us.low / unit_us, lane->us.high / unit_us};
    int most = (int)fmin(fmax((lane->top - lane->bottom) / TICK_ROOM, 3), KZ_MAX_TICKS - 1);
    kz_scale round = span.high < 5 * span.low ? kz_linear_scale(span, most, "")
                                              : kz_log_scale(span, most, KZ_NUMBERS, "");
    for (const kz_tick *t = round.ticks; t < round.ticks + round.tick_count; t++) {
        double at = kz_height_in(lane, t->at * unit_us);
        int n = axis->tick_count;
        if (t->at >= span.low && t->at <= span.high && n < KZ_MAX_TICKS &&
            (n == 0 || at - axis->ticks[n - 1].at >= 14))
            axis->ticks[axis->tick_count++] = (kz_tick){at, t->text};
    }
}

static void lay_out(kz_lanes *l, double least_height) {
    static const char *const labels[] = {"time, ns", "time, µs", "time, ms", "time, s"};
    double total = 0, height = fmax(least_height, HEIGHT_A_LANE * l->count) - GAP * (l->count - 1),
           y = 0;
    for (int i = 0; i < l->count; i++)
        total += width_of(l->lanes[i].us);
    int unit = (int)fmin(fmax(floor(log10(l->lanes->us.high) / 3) + 1, 0), KZ_COUNT(labels) - 1);
    l->scale.label = labels[unit];
    for (kz_lane *lane = l->lanes; lane < l->lanes + l->count; lane++) {
        lane->bottom = y;
        lane->top = l->scale.to = y + height * width_of(lane->us) / total;
        y = lane->top + GAP;
        add_ticks(&l->scale, lane, pow(1000, unit - 1));
    }
}

/* Each line gets 3% to spare or more, so that noise looks as small as it is; and a flat one beside
 * a large step gets enough for its lane to be seen. */
kz_lanes kz_make_lanes(kz_site *site, const kz_track *tracks, int count) {
    kz_lanes l = {{{{1, 2}}}, 1};
    kz_list list = {0};
    double widest = 0;
    for (int t = 0; t < count; t++)
        widest = fmax(widest, width_of(tracks[t].span));
    double room = fmax(0.16 * widest, 0.03);
    for (int t = 0; t < count; t++) {
        kz_limits *span = kz_push(site, &list, sizeof *span);
        if (span)
            *span = (kz_limits){tracks[t].span.low / exp(room), tracks[t].span.high * exp(room)};
    }
    kz_sort(&list, sizeof(kz_limits), by_low_end);
    kz_limits *spans = list.items;
    if (spans)
        l.count = join_spans(spans, list.count);
    for (int i = 0; spans && i < l.count; i++)
        l.lanes[i].us = spans[i];
    free(spans);
    lay_out(&l, strcmp(tracks->variant, tracks[count - 1].variant) == 0 ? LONE_HEIGHT : HEIGHT);
    return l;
}
