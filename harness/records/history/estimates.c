#include "history/estimates.h"

#include <math.h>

/* Hoare's selection. */
double kz_select_rank(double *values, int count, int rank) {
    for (int low = 0, high = count - 1; low < high;) {
        double pivot = values[rank];
        int up = low, down = high;
        while (up <= down) {
            while (values[up] < pivot)
                up++;
            while (values[down] > pivot)
                down--;
            if (up <= down) {
                double held = values[up];
                values[up++] = values[down];
                values[down--] = held;
            }
        }
        low = down < rank ? up : low;
        high = rank < up ? down : high;
    }
    return values[rank];
}

/* With whole degrees of freedom, the integral is a finite series in the cosine of this angle. */
double kz_student_tail(double t, int freedom) {
    double angle = atan(t / sqrt(freedom)), cosine = cos(angle);
    int odd = freedom % 2;
    double term = odd ? cosine : 1, sum = 0;
    for (int power = odd; power <= freedom - 2; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    double within = odd ? (angle + sin(angle) * sum) * M_2_PI : sin(angle) * sum;
    return fmax(0, (1 - within) / 2);
}

double kz_student_quantile(double tail, int freedom) {
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 48; i++) {
        double middle = (low + high) / 2;
        *(kz_student_tail(tan(middle), freedom) > tail ? &low : &high) = middle;
    }
    return tan(high);
}

static double log_choose(int n, int k) {
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1);
}

double kz_fisher_tail(int hits, int drawn, int marked, int total) {
    double term = exp(log_choose(marked, hits) + log_choose(total - marked, drawn - hits) -
                      log_choose(total, drawn));
    /* Far below the mean, the first term is too small for a double. */
    if (term == 0)
        return (double)hits * total < (double)drawn * marked;
    double sum = 0;
    for (int k = hits; term > sum * 1e-6; k++) {
        sum += term;
        term *= (double)(marked - k) * (drawn - k) / (k + 1) / (total - marked - drawn + k + 1);
    }
    return sum;
}
