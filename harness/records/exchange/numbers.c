#include "exchange/numbers.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum { LONGEST = 400 };

static size_t separator_length(const char *at, int mark) {
    const char *const separators[] = {
        mark == KZ_POINT ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F", "\u2009"};
    for (int i = 0; i < KZ_COUNT(separators); i++)
        if (strncmp(at, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    return 0;
}

static size_t copy_span(const char **from, char **to, const char *accepted) {
    size_t length = strspn(*from, accepted);
    memcpy(*to, *from, length);
    *from += length;
    *to += length;
    return length;
}

/* Rewrites the text as C spells it. Groups have three digits, or in India two before the last. */
static bool respell(const char *at, int mark, char *to) {
    copy_span(&at, &to, "+-");
    bool may_group = *at != '0';
    size_t digits = copy_span(&at, &to, DIGITS);
    may_group &= digits >= 1 && digits <= 3;
    while (may_group && separator_length(at, mark)) {
        at += separator_length(at, mark);
        digits = copy_span(&at, &to, DIGITS);
        if (digits != 3 && !(digits == 2 && *at == ',' && mark == KZ_POINT))
            return false;
    }
    if (*at == (mark == KZ_POINT ? '.' : ',')) {
        at++;
        *to++ = '.';
    }
    copy_span(&at, &to, DIGITS "eE+-");
    *to = '\0';
    return !*at;
}

static bool read_number(const char *text, int mark, kz_field *field) {
    char plain[LONGEST + 1], *end;
    if (strlen(text) > LONGEST || !respell(text, mark, plain))
        return false;
    field->real = strtod(plain, &end);
    if (end == plain || *end || !isfinite(field->real))
        return false;
    if (field->type == SQLITE_FLOAT)
        return true;
    errno = 0;
    field->integer = strtoll(plain, &end, 10);
    if (!*end)
        return errno == 0;
    if (field->real != floor(field->real) || fabs(field->real) >= 0x1p63)
        return false;
    field->integer = (int64_t)field->real;
    return true;
}

int kz_decimal_marks(const char *text, int type) {
    kz_field field = {.type = type};
    return (read_number(text, KZ_POINT, &field) ? KZ_POINT : 0) |
           (read_number(text, KZ_COMMA, &field) ? KZ_COMMA : 0);
}

kz_status kz_parse_decimal(const char *text, int marks, kz_field *field) {
    kz_field by_point = *field, by_comma = *field;
    bool point = (marks & KZ_POINT) && read_number(text, KZ_POINT, &by_point);
    bool comma = (marks & KZ_COMMA) && read_number(text, KZ_COMMA, &by_comma);
    if (point && comma && by_point.real != by_comma.real)
        return kz_fail(KZ_BAD_INPUT,
                       "'%.60s' is ambiguous: the number could be %.15g or %.15g. Import with "
                       "--decimal point or --decimal comma",
                       text, by_point.real, by_comma.real);
    if (!point && !comma)
        return kz_fail(KZ_BAD_INPUT, "'%.60s' is not a %s number", text,
                       field->type == SQLITE_INTEGER ? "whole" : "finite");
    *field = point ? by_point : by_comma;
    field->present = true;
    return KZ_OK;
}

kz_word kz_exact_text(double value) {
    if (isinf(value))
        return kz_format("%s9e999", value < 0 ? "-" : "");
    kz_word word;
    int digits = 15;
    do
        word = kz_format("%.*g", digits++, value);
    while (digits <= 17 && strtod(word.text, NULL) != value);
    return word;
}
