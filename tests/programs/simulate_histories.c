/* simulate_histories SCENARIO SERIES [SEED]: how often the detector is right, as a line of JSON.
 * A steady series is judged afresh on each of its nights, as the nightly job would. */
#include "history/detect.h"
#include "history/ratio.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 60, MOST_RUNS = 90, FLEET = 1400, CASES = 150 };

typedef struct {
    const char *name;
    double step;                /* the new time over the old; 0 for a steady series */
    int before, after;          /* runs; with no `before`, anything from `after` of RUNS */
    double noise, noise_spread; /* series lie within this factor of that noise */
    int tail_freedom;           /* of Student's t, in place of the Gaussian */
    double memory;              /* the correlation of one run's noise with the next's */
    int repeats;                /* more runs of each commit, which share most of its noise */
    double tick_us;             /* of a timer, for a kernel of 3 to 12 us */
    int rounds;                 /* of a comparison, in place of a history */
    bool one_commit;            /* all runs are of one commit, a minute apart */
    double second_speed;        /* 10 to 50% of the runs, by series, are this much slower */
    kz_step_kind kind;          /* an erratic step slows every other run, and a drift each anew */
} scenario;

static const scenario scenarios[] = {
    {"steady", .noise = 0.01},
    {"mixed_noise", .noise = 0.01, .noise_spread = 6},
    {"heavy_tails", .noise = 0.01, .tail_freedom = 3},
    {"drift", .noise = 0.005, .memory = 0.5},
    {"repeats", .noise = 0.01, .repeats = 2},
    {"coarse_timer", .noise = 0.02, .tick_us = 1.024},
    {"fine_timer", .noise = 0.005, .tick_us = 0.032},
    {"step_3", 1.03, 0, 10, 0.01},
    {"step_3_early", 1.03, 10, 50, 0.01},
    {"step_3_late", 1.03, 50, 10, 0.01},
    {"step_3_young", 1.03, 10, 10, 0.01},
    {"step_10", 1.1, 57, 3, 0.01},
    {"step_10_young", 1.1, 10, 3, 0.01},
    {"one_commit", 2, 10, 5, 0.0707, 1.414, .one_commit = true},
    {"one_commit_young", 2, 8, 3, 0.0707, 1.414, .one_commit = true},
    {"two_speeds", 1, 30, 30, 0.01, .second_speed = 1.08},
    {"two_speeds_young", 1, 10, 10, 0.01, .second_speed = 1.08},
    {"two_speeds_step", 1.2, 0, 10, 0.01, .second_speed = 1.08},
    {"erratic", 2, 0, 10, 0.01, .kind = KZ_ERRATIC},
    {"erratic_noisy", 2, 0, 10, 0.05, .kind = KZ_ERRATIC},
    {"creep", 1.003, 1, 59, 0.01, .kind = KZ_DRIFT},
    {"creep_late", 1.003, 30, 60, 0.01, 3, .kind = KZ_DRIFT},
    {"compare_quiet", 1, .noise = 0.003, .rounds = 8},
    {"compare_noisy", 1, .noise = 0.03, .rounds = 8},
    {"compare_3", 1.03, .noise = 0.003, .rounds = 8}};

static double gaussian(void) {
    double radius = sqrt(-2 * log(1 - drand48()));
    return radius * cos(2 * M_PI * drand48());
}

static double draw(const scenario *s) {
    double squares = 0;
    for (int i = 0; i < s->tail_freedom; i++)
        squares += pow(gaussian(), 2);
    return gaussian() / (s->tail_freedom ? sqrt(squares / s->tail_freedom) : 1);
}

static double slowdown_after(const scenario *s, int runs) {
    if (runs < 0 || (s->kind == KZ_ERRATIC && runs % 2))
        return 1;
    return s->kind == KZ_DRIFT ? pow(s->step, runs + 1) : s->step;
}

static void simulate(const scenario *s, int first, int count, kz_observation *o) {
    static char commits[MOST_RUNS][16];
    double level = s->tick_us > 0 ? 3 + 9 * drand48() : 100, state = draw(s);
    double noise = s->noise * pow(fmax(s->noise_spread, 1), 2 * drand48() - 1);
    double slow_share = s->second_speed > 0 ? 0.1 + 0.4 * drand48() : 0;
    for (int i = 0; i < count; i++) {
        if (i % (s->repeats + 1) == 0)
            state = s->memory * state + sqrt(1 - s->memory * s->memory) * draw(s);
        double deviations = s->repeats ? 0.8 * state + 0.6 * draw(s) : state;
        double time = level * slowdown_after(s, i - first) * exp(noise * deviations);
        time *= drand48() < 0.02 ? 1.05 + 0.45 * drand48() : 1;
        time *= slow_share > 0 && drand48() < slow_share ? s->second_speed : 1;
        time = s->tick_us > 0 ? s->tick_us * round(time / s->tick_us) : time;
        int night = s->one_commit ? 0 : i / (s->repeats + 1);
        double seconds = s->one_commit ? 60.0 * i : 86400.0 * night;
        snprintf(commits[i], sizeof commits[i], "%d", night);
        o[i] = (kz_observation){i, "", commits[i], seconds, time, time, time};
    }
}

/* How many confirmed slowdowns stand, and the first of them. */
static int count_slowdowns(const kz_observation *o, int count, kz_step *first) {
    kz_series series = {.observations = o, .count = count};
    kz_steps steps;
    if (kz_find_steps(&series, &steps) != KZ_OK)
        exit(KZ_ENVIRONMENT);
    int slowdowns = 0;
    *first = (kz_step){0};
    for (int i = 0; i < series.step_count; i++)
        if (steps.items[i].persists && steps.items[i].confirmed && slowdowns++ == 0)
            *first = steps.items[i];
    free(steps.items);
    return slowdowns;
}

static void count_false_alarms(const scenario *s, int fleets) {
    int red[2] = {0}; /* in the first half of the nights, and in the second */
    for (int fleet = 0; fleet < fleets; fleet++) {
        bool is_red[RUNS] = {0};
        for (int series = 0; series < FLEET; series++) {
            kz_observation o[RUNS];
            simulate(s, RUNS, RUNS, o);
            for (int night = 0; night < RUNS; night++)
                is_red[night] |= count_slowdowns(o, night + 1, &(kz_step){0}) > 0;
        }
        for (int night = 0; night < RUNS; night++)
            red[night >= RUNS / 2] += is_red[night];
    }
    printf("{\"nights\":%d,\"red_when_young\":%d,\"red_later\":%d}\n", fleets * RUNS, red[0],
           red[1]);
}

static void count_finds(const scenario *s, int total) {
    int confirmed = 0, near = 0, exact = 0, described = 0;
    for (int series = 0; series < total; series++) {
        int first = s->before ? s->before : s->after + (int)(drand48() * (RUNS - 2 * s->after + 1));
        int count = s->before ? s->before + s->after : RUNS;
        kz_observation o[MOST_RUNS];
        simulate(s, first, count, o);
        kz_step found;
        int slowdowns = count_slowdowns(o, count, &found);
        double size = log(s->step) * (s->kind == KZ_DRIFT ? count - first : 1);
        confirmed += slowdowns > 0;
        near += slowdowns > 0 && abs(found.first - first) <= 1;
        exact += found.first == first;
        /* As one entry, of the right kind, and within a third of the right size. */
        described +=
            slowdowns == 1 && found.kind == s->kind && fabs(log(found.ratio) - size) < size / 3;
    }
    printf("{\"series\":%d,\"confirmed\":%d,\"within_one\":%d,\"exact\":%d,\"described\":%d}\n",
           total, confirmed, near, exact, described);
}

/* Comparisons of CASES cases each, with the default threshold and a GPU's assumed noise. */
static void count_slower(const scenario *s, int comparisons) {
    int slower = 0, red = 0;
    for (int comparison = 0; comparison < comparisons; comparison++) {
        int before = slower;
        for (int series = 0; series < CASES; series++) {
            kz_observation o[RUNS];
            kz_repeats sides[2] = {0};
            simulate(s, s->rounds, 2 * s->rounds, o);
            for (int i = 0; i < 2 * s->rounds; i++)
                kz_add_repeat(&sides[i >= s->rounds], o[i].median_us, o[i].low_us, o[i].high_us);
            kz_ratio r = kz_estimate_ratio(&sides[0], &sides[1], kz_gpu_noise, CASES);
            slower += r.low > 1 && r.ratio > 1.02;
        }
        red += slower > before;
    }
    printf("{\"comparisons\":%d,\"red\":%d,\"cases\":%d,\"slower\":%d}\n", comparisons, red,
           comparisons * CASES, slower);
}

int main(int argc, char **argv) {
    for (int i = 0; i < KZ_COUNT(scenarios) && argc > 2; i++) {
        const scenario *s = &scenarios[i];
        if (strcmp(argv[1], s->name) != 0)
            continue;
        int series = (int)strtol(argv[2], NULL, 10);
        srand48(argc > 3 ? strtol(argv[3], NULL, 10) : 1);
        if (s->rounds > 0)
            count_slower(s, (int)kz_divide_up(series, CASES));
        else if (s->step > 0)
            count_finds(s, series);
        else
            count_false_alarms(s, (int)kz_divide_up(series, FLEET));
        return 0;
    }
    fprintf(stderr, "usage: simulate_histories SCENARIO SERIES [SEED]; the scenarios are");
    for (int i = 0; i < KZ_COUNT(scenarios); i++)
        fprintf(stderr, " %s", scenarios[i].name);
    fprintf(stderr, "\n");
    return KZ_BAD_INPUT;
}
