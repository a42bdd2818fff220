#include "history/comparison.h"

#include "history/detect.h"
#include "history/pairs.h"

#include <math.h>
#include <search.h>

typedef struct {
    kz_comparison *comparison;
    int timed_cases;
} judge;

static bool is_on_both(const kz_paired_times *times) {
    return times->repeats[0].count > 0 && times->repeats[1].count > 0;
}

static kz_status count_timed(void *closure, void *item) {
    const kz_pair *pair = item;
    for (int i = 0; i < pair->times.count; i++)
        ((judge *)closure)->timed_cases += is_on_both(&pair->times.items[i]);
    return KZ_OK;
}

static kz_compared row_of(const kz_pair *pair, const kz_paired_times *times) {
    kz_compared row = {pair->trial, times ? times->mode : "", .note = ""};
    for (int side = 0; side < 2; side++) {
        kz_side_outcome *o = &row.sides[side];
        *o = pair->builds[side] ? pair->outcomes[side] : (kz_side_outcome){"", "", "", "", ""};
        if (times && times->repeats[side].count > 0 && o->passed) {
            o->precision = times->builds[side]->bytes;
            o->runs = times->repeats[side].count;
            o->median_us = kz_typical_us(&times->repeats[side]);
        }
    }
    return row;
}

static kz_change compare_times(const judge *j, const kz_paired_times *times, kz_compared *row) {
    bool on_cpu = kz_names_device("cpu", "", row->sides[0].device_uuid) ||
                  kz_names_device("cpu", "", row->sides[1].device_uuid);
    kz_prior_noise noise = times->noise.freedom ? times->noise
                           : on_cpu             ? kz_cpu_noise
                                                : kz_gpu_noise;
    kz_ratio r = kz_estimate_ratio(&times->repeats[0], &times->repeats[1], noise, j->timed_cases);
    row->ratio = r;
    /* The slack keeps the rounding of logarithms from deciding a case that lies on a limit. */
    static const double slack = 1e-9;
    if (fabs(row->sides[1].median_us - row->sides[0].median_us) < KZ_TIE_US - slack ||
        fmax(r.ratio, 1 / r.ratio) <= 1 + j->comparison->threshold + slack)
        return KZ_SAME;
    return r.low > 1 ? KZ_SLOWER : r.high < 1 ? KZ_FASTER : KZ_SAME;
}

static kz_change change_of(const judge *j, const kz_paired_times *times, kz_compared *row) {
    const char *a = row->sides[0].status, *b = row->sides[1].status;
    if (kz_is_failed_status(b) && !kz_is_failed_status(a))
        return KZ_BROKEN;
    if (!*a || !*b)
        return *a ? KZ_ONLY_A : KZ_ONLY_B;
    if (row->sides[0].passed != row->sides[1].passed)
        return row->sides[0].passed ? KZ_BROKEN : KZ_FIXED;
    if (!row->sides[0].passed) {
        row->note = "it passes on neither side";
        row->fails_on_both = kz_is_failed_status(b);
        return KZ_INCOMPARABLE;
    }
    if (!times)
        return KZ_SAME;
    if (!is_on_both(times)) {
        row->note = "the other side has no time in this mode";
        return times->repeats[0].count ? KZ_ONLY_A : KZ_ONLY_B;
    }
    /* Another tool's time has no version, and is the user's to compare. */
    if (times->methods[0] && times->methods[1] && times->methods[0] != times->methods[1]) {
        row->note = "the timer's or the generators' version differs";
        row->methods_differ = true;
        return KZ_INCOMPARABLE;
    }
    return compare_times(j, times, row);
}

static kz_status add_rows(void *closure, void *item) {
    const judge *j = closure;
    const kz_pair *pair = item;
    kz_comparison *c = j->comparison;
    for (int i = 0; pair->selected && i < kz_max(pair->times.count, 1); i++) {
        const kz_paired_times *times = pair->times.count ? &pair->times.items[i] : NULL;
        kz_compared row = row_of(pair, times);
        row.change = change_of(j, times, &row);
        if (times && (row.change == KZ_SLOWER || row.change == KZ_FASTER) && times->kernels[0] &&
            times->kernels[1])
            row.kernel = kz_find_changed_kernel(times->kernels[0], times->kernels[1],
                                                row.sides[1].median_us - row.sides[0].median_us);
        row.position = c->rows.count;
        KZ_TRY(KZ_ADD(&c->rows, row));
        c->counts[row.change]++;
    }
    return KZ_OK;
}

static int by_change(const void *left, const void *right) {
    const kz_compared *a = left, *b = right;
    return KZ_ORDER_BY((int)a->change - (int)b->change, a->position - b->position);
}

kz_status kz_compare_sides(kz_comparison *c, const char *const words[2], const char *path,
                           const char *label) {
    judge j = {c};
    for (int side = 0; side < 2; side++)
        KZ_TRY(kz_open_side(&c->sides[side], words[side], path, label));
    KZ_TRY(kz_pair_sides(c));
    KZ_TRY(kz_check_patterns(&c->selection));
    KZ_TRY(kz_walk_tree(c->pairs, count_timed, &j));
    KZ_TRY(kz_walk_tree(c->pairs, add_rows, &j));
    KZ_SORT(&c->rows, by_change);
    return KZ_OK;
}

kz_status kz_conclude_comparison(const kz_comparison *c) {
    if (c->counts[KZ_BROKEN] + c->counts[KZ_SLOWER] > 0)
        return KZ_FAILED;
    if (c->counts[KZ_FASTER] + c->counts[KZ_FIXED] + c->counts[KZ_SAME] > 0)
        return KZ_OK;
    const char *reason = "";
    for (int i = 0; i < c->rows.count; i++)
        if (c->rows.items[i].methods_differ)
            reason = ": their timer_version or generator_version differs, so they were not timed "
                     "in the same way on the same inputs";
    return kz_fail(KZ_BAD_INPUT, "the two sides have no case in common that can be compared%s",
                   reason);
}

static void free_pair(void *pair) {
    free(((kz_pair *)pair)->times.items);
    free(pair);
}

void kz_free_comparison(kz_comparison *c) {
    tdestroy(c->pairs, free_pair);
    tdestroy(c->texts, free);
    free(c->rows.items);
    kz_close_database(&c->sides[0].db);
    kz_close_database(&c->sides[1].db);
    *c = (kz_comparison){0};
}
