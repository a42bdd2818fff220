/* What to call a case, a variant and a time. */
#include "report/site.h"

#include "model/axes.h"

#include <stdarg.h>

kz_phrase kz_phrase_of(const char *format, ...) {
    kz_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

/* Ops list their sizes first. A case's name always has them, so that it is never empty. */
static bool is_size(const kz_axis *axis, int index, double initial) {
    enum { LEADING = 3, LARGE = 1 << 20 };
    return index < LEADING && axis->kind == KZ_INTEGER && axis->max > LARGE && initial > 0;
}

static bool is_worth_naming(const kz_op *op, int index, sqlite3_stmt *row) {
    const kz_axis *axis = kz_axis_at(op, index);
    double initial = 0;
    if (axis->kind == KZ_CHOICE || strcmp(axis->initial, "auto") == 0 ||
        kz_parse_number(axis, axis->initial, &initial) != KZ_OK)
        return strcmp(kz_column_text(row, 1), axis->initial) != 0;
    return is_size(axis, index, initial) || sqlite3_column_type(row, 1) == SQLITE_TEXT ||
           sqlite3_column_double(row, 1) != initial;
}

/* The op's axes in its order, and then the other members. Each has a space in front. */
static kz_phrase members_of(kz_site *site, const kz_op *op, const char *json) {
    static const char sql[] = "SELECT key, value FROM json_each(CASE WHEN json_valid(?2) THEN ?2"
                              " ELSE json_object('params', ?2) END) WHERE value IS NOT NULL";
    kz_phrase phrase = {""}, others = {""};
    if (!json || !*json || strcmp(json, "{}") == 0)
        return phrase;
    kz_word axes[KZ_MAX_AXES] = {0};
    sqlite3_stmt *row = kz_site_query_with(site, sql, kz_text_value(json));
    while (kz_next_row(site, row)) {
        const char *key = kz_column_text(row, 0);
        int index = op ? kz_axis_index(op, key) : -1;
        if (index < 0)
            kz_append(others.text, sizeof others, " %s=%s", key, kz_column_text(row, 1));
        else if (is_worth_naming(op, index, row))
            axes[index] = kz_format(" %s=%s", key, kz_column_text(row, 1));
    }
    for (int i = 0; i < KZ_MAX_AXES; i++)
        kz_append(phrase.text, sizeof phrase, "%s", axes[i].text);
    kz_append(phrase.text, sizeof phrase, "%s", others.text);
    return phrase;
}

kz_phrase kz_case_name(kz_site *site, const char *op, const char *params, const char *mode) {
    const kz_op *known = kz_find_op(site->report->registry, op);
    kz_phrase axes = members_of(site, known, params);
    if (known && !axes.text[0])
        axes = members_of(site, NULL, params);
    bool marked = mode && *mode && strcmp(mode, "cold") != 0;
    return kz_phrase_of("%s%s%s", axes.text[0] ? axes.text + 1 : "no parameters",
                        marked ? ", " : "", marked ? mode : "");
}

kz_phrase kz_variant_name(kz_site *site, const char *variant, const char *knobs) {
    return kz_phrase_of("%s%s", variant, members_of(site, NULL, knobs).text);
}

kz_word kz_precision_note(const kz_time *time) {
    return *time->precision ? kz_format(" (%.20s)", time->precision) : (kz_word){""};
}

kz_phrase kz_timed_variant_name(kz_site *site, const kz_time *time) {
    return kz_phrase_of("%.300s%s", kz_variant_name(site, time->variant, time->knobs).text,
                        kz_precision_note(time).text);
}

kz_word kz_flagged_time(const kz_time *time) {
    return kz_format("%s%s%s", time->disturbed ? "⚠\u00A0" : "",
                     kz_duration_text(time->median_us).text, time->earlier ? "\u00A0†" : "");
}

kz_phrase kz_interval_text(double median_us, double low_us, double high_us) {
    if (!(low_us > 0 && low_us < high_us))
        return kz_phrase_of("%s", kz_duration_text(median_us).text);
    return kz_phrase_of("%s (%s to %s)", kz_duration_text(median_us).text,
                        kz_duration_text(low_us).text, kz_duration_text(high_us).text);
}

kz_phrase kz_describe_time(kz_site *site, const kz_time *time) {
    const kz_shown_commit *commit = kz_commit_of(site, time->commit_id);
    return kz_phrase_of(
        "%.100s%s\t%s%s%s%s%s\t%.100s, %s\t%s, %s%s%s",
        kz_variant_name(site, time->variant, time->knobs).text, kz_precision_note(time).text,
        kz_interval_text(time->median_us, time->low_us, time->high_us).text,
        kz_is_bound_by_arithmetic(time)
            ? kz_format(", %s TFLOP/s", kz_figure_text(time->flops / time->median_us / 1e6).text)
                  .text
            : "",
        time->verified ? "" : ", unverified", time->disturbed ? ", disturbed" : "",
        time->earlier ? ", earlier method" : "", site->models.items[time->device].name,
        kz_card_text(time->card).text, commit->name.text, kz_minute_text(time->started_at).text,
        *commit->subject ? "\t" : "", commit->subject);
}
