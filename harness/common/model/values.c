#include "model/values.h"

#include "support/speller.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static kz_word number_text(const kz_axis *axis, double value) {
    if (axis->kind != KZ_REAL || (value == floor(value) && fabs(value) < 1e6))
        return kz_format("%.0f", value);
    kz_word word;
    int digits = 1;
    do
        word = kz_format("%.*g", digits++, value);
    while (digits <= 17 && kz_read_number(word.text, NULL) != value);
    return word;
}

static bool is_auto(const kz_axis *axis, double value) {
    return axis->may_be_auto && value == KZ_AUTO;
}

kz_word kz_value_text(const kz_axis *axis, double value) {
    if (axis->kind == KZ_CHOICE)
        return kz_format("%s", axis->choices[(int)value]);
    return is_auto(axis, value) ? kz_format("auto") : number_text(axis, value);
}

kz_word kz_value_json(const kz_axis *axis, double value) {
    kz_word word = kz_value_text(axis, value);
    return axis->kind == KZ_CHOICE || is_auto(axis, value) ? kz_format("\"%s\"", word.text) : word;
}

void kz_describe_range(const kz_axis *axis, char *text, size_t size) {
    text[0] = '\0';
    if (axis->kind == KZ_CHOICE) {
        for (int i = 0; axis->choices[i]; i++)
            kz_append(text, size, "%s%s", i ? ", " : "", axis->choices[i]);
        return;
    }
    kz_append(text, size, "%s to %s%s", number_text(axis, axis->min).text,
              axis->max == KZ_MAX_SIZE ? "2^52" : number_text(axis, axis->max).text,
              axis->may_be_auto ? ", or auto" : "");
}

/* A decimal number with an optional k, m or g. strtod alone would also take "nan" and "0x10". */
static kz_status read_number(const kz_axis *axis, const char *text, double *value) {
    static const char suffixes[] = "kmg";
    size_t length = strspn(text, "0123456789.eE+-");
    const char *suffix = strchr(suffixes, tolower((unsigned char)text[length]));
    char *end;
    *value = kz_read_number(text, &end) + 0.0; /* no negative zero */
    if (length == 0 || end != text + length || !suffix || (*suffix && text[length + 1]))
        return kz_fail(KZ_BAD_INPUT, "%s: '%.100s' is not a number; write 4096, 4k or 1e6",
                       axis->name, text);
    if (*suffix)
        *value = ldexp(*value, 10 * (int)(suffix - suffixes + 1));
    if (axis->kind == KZ_INTEGER && *value != floor(*value))
        return kz_fail(KZ_BAD_INPUT, "%s: %.100s is not a whole number", axis->name, text);
    return KZ_OK;
}

kz_status kz_parse_number(const kz_axis *axis, const char *text, double *value) {
    KZ_TRY(read_number(axis, text, value));
    if (*value >= axis->min && *value <= axis->max)
        return KZ_OK;
    char range[128];
    kz_describe_range(axis, range, sizeof range);
    return kz_fail(KZ_BAD_INPUT, "%s: %.100s is out of range; it takes %s", axis->name, text,
                   range);
}

static kz_status too_many(const kz_axis *axis) {
    return kz_fail(KZ_BAD_INPUT, "%s: more than %d values", axis->name, KZ_MAX_VALUES);
}

static kz_status add_value(const kz_axis *axis, kz_value_list *list, double value) {
    for (int i = 0; i < list->count; i++)
        if (list->values[i] == value)
            return KZ_OK;
    if (list->count == KZ_MAX_VALUES)
        return too_many(axis);
    list->values[list->count++] = value;
    return KZ_OK;
}

kz_status kz_parse_choice(const char *what, const char *const *choices, const char *text,
                          int *choice) {
    kz_speller speller = {.typed = text};
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcmp(choices[*choice], text) == 0)
            return KZ_OK;
        kz_speller_offer(&speller, choices[*choice]);
    }
    return kz_speller_fail(&speller, what);
}

/* FIRST..LAST, then *FACTOR or +STEP; the default is +1. A `+` after an `e` is an exponent's. */
static kz_status add_range(const kz_axis *axis, const char *from, char *to, kz_value_list *list) {
    char *sign = to + (*to != '\0');
    while (*sign && *sign != '*' && (*sign != '+' || tolower((unsigned char)sign[-1]) == 'e'))
        sign++;
    bool multiply = *sign == '*';
    double first, last, step = 1;
    if (*sign)
        KZ_TRY(read_number(axis, sign + 1, &step));
    *sign = '\0';
    KZ_TRY(kz_parse_number(axis, from, &first));
    KZ_TRY(kz_parse_number(axis, to, &last));
    if (last < first || !isfinite(step) || (multiply ? step <= 1 || first <= 0 : step <= 0))
        return kz_fail(KZ_BAD_INPUT, "%s: the range from %s never rises to %s", axis->name, from,
                       to);
    double value = first;
    for (int i = 0; value <= last; i++) {
        if (i == KZ_MAX_VALUES)
            return too_many(axis);
        KZ_TRY(add_value(axis, list, value));
        value = multiply ? value * step : value + step;
        if (axis->kind == KZ_REAL) /* so that 0.1 + 0.2 is 0.3 */
            value = kz_read_number(kz_format("%.15g", value).text, NULL);
    }
    return KZ_OK;
}

static kz_status add_item(const kz_axis *axis, char *item, kz_value_list *list) {
    if (axis->kind == KZ_CHOICE) {
        int choice;
        KZ_TRY(kz_parse_choice(axis->name, axis->choices, item, &choice));
        return add_value(axis, list, choice);
    }
    if (axis->may_be_auto && strcmp(item, "auto") == 0)
        return add_value(axis, list, KZ_AUTO);
    char *dots = strstr(item, "..");
    if (dots) {
        *dots = '\0';
        return add_range(axis, item, dots + 2, list);
    }
    double value;
    KZ_TRY(kz_parse_number(axis, item, &value));
    return add_value(axis, list, value);
}

kz_status kz_parse_values(const kz_axis *axis, const char *text, kz_value_list *list) {
    list->count = 0;
    do {
        char item[128] = "";
        size_t length = strcspn(text, ",");
        if (length >= sizeof item)
            return kz_fail(KZ_BAD_INPUT, "%s: '%.40s...' is too long", axis->name, text);
        memcpy(item, text, length);
        KZ_TRY(add_item(axis, item, list));
        text += length;
    } while (*text++);
    return KZ_OK;
}
