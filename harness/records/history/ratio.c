/* Yuen's comparison of trimmed means, which a stray run does not move. */
#include "history/ratio.h"

#include "history/estimates.h"

#include <math.h>
#include <string.h>

/* Runs in a row on an H200 agree within 0.4%. A CPU is shared with everything else on its host. */
const kz_prior_noise kz_gpu_noise = {0.004, 30}, kz_cpu_noise = {0.05, 30};

void kz_add_repeat(kz_repeats *repeats, double median_us, double low_us, double high_us) {
    if (repeats->count == KZ_MAX_REPEATS)
        return;
    repeats->logs[repeats->count++] = log(median_us);
    if (low_us > 0 && high_us > low_us)
        repeats->within += pow(fmin(log(high_us / low_us), 20) / (2 * 1.96), 2);
}

typedef struct {
    double mean, squares; /* of the winsorised runs */
    int kept;
} trimmed;

static trimmed trim(const kz_repeats *repeats) {
    double logs[KZ_MAX_REPEATS], sum = 0;
    int count = repeats->count, cut = count < 5 ? 0 : count / 4;
    memcpy(logs, repeats->logs, sizeof logs);
    double low = kz_select_rank(logs, count, cut),
           high = kz_select_rank(logs, count, count - 1 - cut);
    for (int i = 0; i < count; i++) {
        logs[i] = fmin(fmax(logs[i], low), high);
        sum += logs[i];
    }
    trimmed t = {.kept = count - 2 * cut};
    t.mean = (sum - cut * (low + high)) / t.kept;
    for (int i = 0; i < count; i++)
        t.squares += pow(logs[i] - sum / count, 2);
    return t;
}

double kz_typical_us(const kz_repeats *repeats) {
    return exp(trim(repeats).mean);
}

kz_ratio kz_estimate_ratio(const kz_repeats *a, const kz_repeats *b, kz_prior_noise prior,
                           int cases) {
    trimmed x = trim(a), y = trim(b);
    int freedom = x.kept + y.kept - 2;
    double seen = freedom > 0 ? (x.squares + y.squares) / freedom : 0;
    /* A few runs can agree by luck, so the prior is a floor, which more runs wear down. It adds to
     * the certainty only as far as the runs bear it out. */
    double expected = pow(prior.deviation, 2) * 6 / (6 + freedom);
    /* The spread of enough runs includes this, and on a busy host some runs' intervals are vast. */
    double within = (a->within + b->within) / (a->count + b->count) * fmax(0, 1 - freedom / 4.0);
    double variance = fmax(seen, expected + within);
    freedom += (int)(prior.freedom * pow((expected + within) / variance, 2));
    double error = sqrt(variance / x.kept + variance / y.kept), shift = y.mean - x.mean;
    double margin = fmin(error * kz_student_quantile(0.005 / cases, freedom), 20);
    return (kz_ratio){exp(shift), exp(shift - margin), exp(shift + margin)};
}
