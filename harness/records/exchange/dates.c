#include "exchange/dates.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

typedef struct {
    const char *at;
    int64_t numbers[3];
    int digits[3], count;
    int named_month; /* from 1 */
    bool dotted, has_time;
    int64_t time_ms; /* since that day's midnight in UTC */
} scan;

static bool take(scan *s, const char *text) {
    size_t length = strlen(text);
    bool found = strncasecmp(s->at, text, length) == 0;
    s->at += found ? length : 0;
    return found;
}

static bool take_word(scan *s, const char *word) {
    size_t length = strlen(word);
    return strncasecmp(s->at, word, length) == 0 && !isalpha((unsigned char)s->at[length]) &&
           take(s, word);
}

static void skip_spaces(scan *s) {
    while (take(s, " ") || take(s, "\u00A0") || take(s, "\u202F"))
        continue;
}

static int count_digits(const char *at) {
    return (int)strspn(at, "0123456789");
}

static int64_t take_digits(scan *s, int count) {
    int64_t value = 0;
    while (count-- > 0)
        value = 10 * value + (*s->at++ - '0');
    return value;
}

/* What follows a decimal mark, to the millisecond. */
static int64_t take_fraction(scan *s) {
    if ((*s->at != '.' && *s->at != ',') || !count_digits(s->at + 1))
        return 0;
    int digits = count_digits(++s->at), kept = (int)kz_min(digits, 3);
    int64_t value = take_digits(s, kept);
    s->at += digits - kept;
    return value * (kept == 1 ? 100 : kept == 2 ? 10 : 1);
}

/* Names with several meanings, such as CST, IST and BST, are left out. */
static bool take_zone(scan *s) {
    static const struct {
        const char *name;
        int hours;
    } zones[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2},
                 {"EET", 2},  {"EEST", 3}, {"JST", 9},  {"KST", 9},  {"EST", -5},
                 {"EDT", -4}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};
    int64_t minutes = 0;
    for (int i = 0; i < KZ_COUNT(zones) && !minutes; i++)
        if (take_word(s, zones[i].name))
            minutes = 60 * (int64_t)zones[i].hours;
    if (!minutes && (*s->at == '+' || *s->at == '-')) {
        int sign = *s->at++ == '-' ? -1 : 1, digits = count_digits(s->at);
        if (digits != 1 && digits != 2 && digits != 4)
            return false;
        int64_t hours = take_digits(s, (int)kz_min(digits, 2));
        if (digits == 4 || take(s, ":")) {
            if (count_digits(s->at) != 2)
                return false;
            minutes = take_digits(s, 2);
        }
        if (hours > 14 || minutes > 59)
            return false;
        minutes = sign * (60 * hours + minutes);
        skip_spaces(s);
        take_word(s, "UTC"); /* as Go prints it */
    }
    s->time_ms -= minutes * 60000;
    return true;
}

/* 3:04, 03:04:05.678 or 030405, then AM or PM, then a zone. */
static bool take_time(scan *s) {
    int digits = count_digits(s->at);
    bool compact = digits == 6;
    if (s->has_time || (digits > 2 && !compact))
        return false;
    int64_t hour = take_digits(s, compact ? 2 : digits), sixtieths[2] = {0, 0};
    for (int i = 0; i < 2 && (compact || take(s, ":")); i++) {
        if (!compact && count_digits(s->at) != 2)
            return false;
        sixtieths[i] = take_digits(s, 2);
    }
    int64_t fraction = take_fraction(s);
    skip_spaces(s);
    bool morning = take_word(s, "am") || take(s, "a.m.");
    bool afternoon = !morning && (take_word(s, "pm") || take(s, "p.m."));
    if (hour > (morning || afternoon ? 12 : 23) || sixtieths[0] > 59 || sixtieths[1] > 60)
        return false;
    if (morning || afternoon)
        hour = hour % 12 + (afternoon ? 12 : 0);
    s->has_time = true;
    s->time_ms = ((hour * 60 + sixtieths[0]) * 60 + sixtieths[1]) * 1000 + fraction;
    skip_spaces(s);
    return take_zone(s);
}

static bool take_number(scan *s) {
    int digits = count_digits(s->at);
    if (s->at[digits] == ':' || (s->count == 3 && digits == 6))
        return take_time(s);
    if (s->count == 0 && (digits == 8 || digits == 14))
        for (; s->count < 3; s->count++) {
            s->digits[s->count] = s->count ? 2 : 4;
            s->numbers[s->count] = take_digits(s, s->digits[s->count]);
        }
    else if (s->count < 3 && (digits <= 2 || digits == 4)) {
        s->digits[s->count] = digits;
        s->numbers[s->count++] = take_digits(s, digits);
        s->dotted |= s->count == 1 && *s->at == '.';
    } else
        return false;
    return true;
}

/* A month or a weekday, in English and perhaps shortened, or a word that only joins. */
static bool take_name(scan *s) {
    static const char *const names[] = {
        "january",   "february",  "march",   "april",    "may",      "june",   "july",
        "august",    "september", "october", "november", "december", "monday", "tuesday",
        "wednesday", "thursday",  "friday",  "saturday", "sunday",   "t",      "at",
        "st",        "nd",        "rd",      "th"};
    size_t length = 0;
    while (isalpha((unsigned char)s->at[length]))
        length++;
    for (int i = 0; i < KZ_COUNT(names); i++)
        if (strncasecmp(s->at, names[i], length) == 0 && (length >= 3 || !names[i][length])) {
            if (i < 12 && s->named_month)
                return false;
            s->named_month = i < 12 ? i + 1 : s->named_month;
            s->at += length;
            return true;
        }
    return false;
}

static bool scan_date(scan *s) {
    for (skip_spaces(s); *s->at; skip_spaces(s))
        if (strchr("-/.,_", *s->at))
            s->at++;
        else if (!(isdigit((unsigned char)*s->at) ? take_number(s) : take_name(s)))
            return false;
    return s->count == (s->named_month ? 2 : 3);
}

/* Seconds or milliseconds since 1970. */
static bool read_epoch(const char *text, int64_t *milliseconds) {
    scan s = {text};
    int digits = count_digits(text);
    if (digits != 10 && digits != 13)
        return false;
    *milliseconds = take_digits(&s, digits) * (digits == 10 ? 1000 : 1);
    *milliseconds += digits == 10 ? take_fraction(&s) : 0;
    return !*s.at;
}

static bool read_date(const char *text, int order, int64_t *milliseconds) {
    scan s = {text};
    if (read_epoch(text, milliseconds))
        return true;
    if (!scan_date(&s))
        return false;
    /* No country writes the month first with dots. */
    if (s.digits[0] == 4)
        order = KZ_YMD;
    else if (s.dotted || s.named_month)
        order = KZ_DMY;
    else if (s.digits[2] == 4 && order == KZ_YMD)
        return false;
    int last = s.count - 1, year_at = order == KZ_YMD ? 0 : last;
    int64_t year = s.numbers[year_at], day = s.numbers[order == KZ_YMD ? last : order == KZ_MDY];
    int64_t month = s.named_month ? s.named_month : s.numbers[order != KZ_MDY];
    if (s.digits[year_at] == 2)
        year += year < 70 ? 2000 : 1900;
    struct tm parts = {.tm_year = (int)year - 1900, .tm_mon = (int)month - 1, .tm_mday = (int)day};
    *milliseconds = (int64_t)timegm(&parts) * 1000 + s.time_ms;
    return *milliseconds >= 0 && year < 9999 && parts.tm_mon == month - 1 && parts.tm_mday == day;
}

int kz_date_orders(const char *text) {
    int orders = 0;
    int64_t milliseconds;
    for (int order = KZ_DMY; order <= KZ_YMD; order *= 2)
        orders |= read_date(text, order, &milliseconds) ? order : 0;
    return orders;
}

kz_word kz_date_text(int64_t milliseconds) {
    time_t seconds = (time_t)(milliseconds / 1000);
    struct tm parts = {0};
    char text[32];
    gmtime_r(&seconds, &parts);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
    return kz_format("%s.%03dZ", text, (int)(milliseconds % 1000));
}

kz_status kz_parse_date(const char *text, int orders, kz_word *date) {
    int64_t first = -1, other;
    for (int order = KZ_DMY; order <= KZ_YMD; order *= 2) {
        if (!(orders & order) || !read_date(text, order, &other))
            continue;
        if (first >= 0 && other != first)
            return kz_fail(KZ_BAD_INPUT,
                           "'%.60s' is ambiguous: the date could be %.10s or %.10s. Write it as "
                           "YYYY-MM-DD, or import with --date-order dmy, mdy or ymd",
                           text, kz_date_text(first).text, kz_date_text(other).text);
        first = other;
    }
    if (first >= 0) {
        *date = kz_date_text(first);
        return KZ_OK;
    }
    if (count_digits(text) == 5)
        return kz_fail(KZ_BAD_INPUT,
                       "'%.60s' is ambiguous: a spreadsheet counts its days from 1900 or from "
                       "1904. Format the column as a date",
                       text);
    return kz_fail(KZ_BAD_INPUT,
                   "'%.60s' is not a date%s. Write it as 2025-01-31 14:00, with any time zone as "
                   "an offset such as +01:00",
                   text, kz_date_orders(text) ? " in that order" : "");
}
