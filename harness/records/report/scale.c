#include "report/scale.h"

#include "report/format.h"

void kz_widen_limits(kz_limits *span, double value) {
    if (kz_is_drawable(value))
        *span = (kz_limits){fmin(span->low, value), fmax(span->high, value)};
}

static void add_tick(kz_scale *scale, double at, kz_word text) {
    if (scale->tick_count < KZ_MAX_TICKS)
        scale->ticks[scale->tick_count++] = (kz_tick){at, text};
}

static kz_word number_text(double value, int decimals) {
    if (value >= 1e7 || decimals > 6)
        return kz_format("%.4g", value);
    return decimals > 0 ? kz_format("%.*f", decimals, value) : kz_count_text(llround(value));
}

kz_scale kz_linear_scale(kz_limits span, int most_ticks, const char *label) {
    kz_scale scale = {span.low, span.high, false, label};
    double least = (span.high - span.low) / most_ticks, step = pow(10, floor(log10(least)));
    step *= least > 5 * step ? 10 : least > 2 * step ? 5 : 2;
    for (int i = 0; i <= most_ticks; i++) {
        double at = (ceil(span.low / step) + i) * step;
        if (at <= span.high)
            add_tick(&scale, at, number_text(at, (int)-floor(log10(step) + 0.01)));
    }
    return scale;
}

static kz_word plain_text(double value) {
    if (value < 0.99 || value > 9e11)
        return kz_format("%g", value);
    if (value < 9e5)
        return kz_count_text(llround(value));
    return value < 9e8 ? kz_format("%gM", value / 1e6) : kz_format("%gG", value / 1e9);
}

static kz_word round_text(double value, kz_quantity quantity) {
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    if (quantity == KZ_BYTES)
        return kz_bytes_text(value);
    if (quantity == KZ_NUMBERS)
        return plain_text(value);
    int unit = 0;
    for (value *= 1000; value > 999 && unit + 1 < KZ_COUNT(units); unit++)
        value /= 1000;
    return kz_format("%g %s", value, units[unit]);
}

kz_scale kz_log_scale(kz_limits span, int most_ticks, kz_quantity quantity, const char *label) {
    static const double within_a_decade[] = {1, 2, 5};
    if (span.low > span.high)
        span = (kz_limits){1, 1};
    /* Any range of 1 to 5 holds two ticks. */
    double width = span.high / span.low;
    double room = fmax(fmax(pow(width, 0.06), 1.15), sqrt(5.1 / width));
    kz_scale scale = {span.low / room, span.high * room, true, label};
    double decades = log10(scale.to / scale.from);
    int parts = 3.3 * decades <= most_ticks || decades < 2 ? 3 : 1;
    int stride = parts > 1 ? 1 : (int)ceil(decades / most_ticks);
    for (int power = (int)floor(log10(scale.from)); power <= log10(scale.to); power++)
        for (int part = 0; part < parts && power % stride == 0; part++) {
            double at = within_a_decade[part] * pow(10, power);
            if (at >= scale.from && at <= scale.to)
                add_tick(&scale, at, round_text(at, quantity));
        }
    return scale;
}

double kz_fraction_of(const kz_scale *scale, double value) {
    if (scale->logarithmic)
        return log(value / scale->from) / log(scale->to / scale->from);
    return (value - scale->from) / (scale->to - scale->from);
}

double kz_value_at(const kz_scale *scale, double fraction) {
    if (scale->logarithmic)
        return scale->from * pow(scale->to / scale->from, fraction);
    return scale->from + fraction * (scale->to - scale->from);
}
