/* strptime reads the fields. A text is first parted into its time of day and the three words of its
 * date, since one format for each way to join those would make hundreds. */
#include "exchange/dates.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define DIGITS "0123456789"

/* The lengths of the words, as a pattern, fix the digits of the year, which strptime does not. */
static const struct {
    const char *format, *lengths;
    int orders;
} formats[] = {{"/%Y/%m/%d", "4*", KZ_ANY_ORDER}, {"/%Y/%b/%d", "4*", KZ_ANY_ORDER},
               {"/%d/%b/%Y", "*4", KZ_ANY_ORDER}, {"/%d/%b/%y", "*2", KZ_ANY_ORDER},
               {"/%b/%d/%Y", "*4", KZ_ANY_ORDER}, {"/%b/%d/%y", "*2", KZ_ANY_ORDER},
               {"/%d/%m/%Y", "*4", KZ_DMY},       {"/%d/%m/%y", "*2", KZ_DMY},
               {"/%m/%d/%Y", "*4", KZ_MDY},       {"/%m/%d/%y", "*2", KZ_MDY},
               {"/%y/%m/%d", "2*", KZ_YMD}};

/* Names with several meanings, such as CST, IST and BST, are left out. */
static const struct {
    const char *name;
    int64_t hours;
} zones[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"CET", 1},  {"CEST", 2},
             {"EET", 2},  {"EEST", 3}, {"JST", 9},  {"KST", 9},  {"EST", -5},
             {"EDT", -4}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};

typedef struct {
    const char *at;
    kz_word date, lengths; /* such as /14/Mar/25 and 232 */
    bool is_dotted, has_time;
    int64_t time_ms; /* since that day's midnight in UTC */
} parts;

static bool take(parts *p, const char *text) {
    size_t length = strlen(text);
    bool found =
        strncasecmp(p->at, text, length) == 0 &&
        !(isalpha((unsigned char)text[length - 1]) && isalpha((unsigned char)p->at[length]));
    p->at += found ? length : 0;
    return found;
}

static void skip_spaces(parts *p) {
    while (take(p, " ") || take(p, "\u00A0") || take(p, "\u202F"))
        continue;
}

static bool take_clock(parts *p, const char *format, int64_t *seconds) {
    struct tm clock = {0};
    const char *end = strptime(p->at, format, &clock);
    if (!end || isdigit((unsigned char)*end))
        return false;
    for (const char *at = p->at; at < end; at++)
        if (*at == ':' && strspn(at + 1, DIGITS) != 2) /* 15:3 has lost a digit */
            return false;
    p->at = end;
    *seconds = (clock.tm_hour * 60L + clock.tm_min) * 60 + clock.tm_sec;
    return true;
}

/* What follows a decimal mark, in thousandths. */
static int64_t take_fraction(parts *p) {
    size_t digits = *p->at == '.' || *p->at == ',' ? strspn(p->at + 1, DIGITS) : 0;
    if (!digits)
        return 0;
    kz_word padded = kz_format("%.*s00", (int)kz_min((int64_t)digits, 3), p->at + 1);
    padded.text[3] = '\0';
    p->at += 1 + digits;
    return strtol(padded.text, NULL, 10);
}

/* strptime's %Z gives no offset, and its %z refuses GMT-8. */
static bool take_zone(parts *p) {
    int64_t seconds = 0;
    for (int i = 0; i < KZ_COUNT(zones) && !seconds; i++)
        seconds = take(p, zones[i].name) ? 3600 * zones[i].hours : 0;
    int sign = seconds ? 0 : take(p, "+") ? 1 : -take(p, "-");
    if (sign) {
        size_t digits = strspn(p->at, DIGITS);
        const char *format = digits == 4 ? "%H%M" : p->at[digits] == ':' ? "%H:%M" : "%H";
        if (!digits || !take_clock(p, format, &seconds) || seconds / 3600 > 14)
            return false;
        skip_spaces(p);
        take(p, "UTC"); /* as Go prints it */
    }
    p->time_ms -= (sign < 0 ? -seconds : seconds) * 1000;
    return true;
}

/* 3:04, 03:04:05.678 or 030405, then AM or PM, then a zone. */
static bool take_time(parts *p, bool is_compact) {
    const int64_t half_day = 12L * 3600;
    int64_t seconds;
    if (p->has_time || !(take_clock(p, is_compact ? "%H%M%S" : "%H:%M:%S", &seconds) ||
                         take_clock(p, "%H:%M", &seconds)))
        return false;
    int64_t fraction = take_fraction(p);
    skip_spaces(p);
    bool morning = take(p, "am") || take(p, "a.m.");
    if (morning || take(p, "pm") || take(p, "p.m.")) {
        if (seconds / 3600 > 12)
            return false;
        seconds = seconds % half_day + (morning ? 0 : half_day);
    }
    p->has_time = true;
    p->time_ms = seconds * 1000 + fraction;
    skip_spaces(p);
    return take_zone(p);
}

static void take_word(parts *p, size_t length) {
    kz_append(p->date.text, sizeof p->date.text, "/%.*s", (int)length, p->at);
    kz_append(p->lengths.text, sizeof p->lengths.text, "%zu", length);
    p->at += length;
}

static bool take_number(parts *p) {
    size_t digits = strspn(p->at, DIGITS);
    if (p->at[digits] == ':' || (digits == 6 && strlen(p->lengths.text) == 3))
        return take_time(p, digits == 6);
    if (digits == 8 || digits == 14) {
        take_word(p, 4);
        take_word(p, 2);
        take_word(p, 2);
        return true;
    }
    p->is_dotted |= !*p->date.text && p->at[digits] == '.';
    take_word(p, digits);
    return digits <= 2 || digits == 4;
}

/* Whether the word starts a name that the format has, as Sept and Thurs do. */
static bool is_name(const char *word, size_t length, const char *format) {
    struct tm named = {0};
    char whole[32];
    return length >= 3 && strptime(word, format, &named) &&
           strftime(whole, sizeof whole, format, &named) && strncasecmp(word, whole, length) == 0;
}

/* A month, or else a weekday or a word that only joins. */
static bool take_name(parts *p) {
    size_t length = 0;
    while (isalpha((unsigned char)p->at[length]))
        length++;
    const char *start = p->at;
    if (is_name(start, length, "%B"))
        take_word(p, 3);
    else if (!is_name(start, length, "%A"))
        return take(p, "t") || take(p, "at") || take(p, "st") || take(p, "nd") || take(p, "rd") ||
               take(p, "th");
    p->at = start + length;
    return true;
}

/* Seconds or milliseconds since 1970. */
static bool read_epoch(const char *text, int64_t *milliseconds) {
    size_t digits = strspn(text, DIGITS);
    if (digits != 10 && digits != 13)
        return false;
    parts p = {text + digits};
    int64_t number = strtoll(text, NULL, 10);
    *milliseconds = digits == 10 ? 1000 * number + take_fraction(&p) : number;
    return !*p.at;
}

static bool read_date(const char *text, int order, int64_t *milliseconds) {
    if (read_epoch(text, milliseconds))
        return true;
    parts p = {text};
    for (skip_spaces(&p); *p.at; skip_spaces(&p))
        if (strchr("-/.,_", *p.at))
            p.at++;
        else if (!(isdigit((unsigned char)*p.at) ? take_number(&p) : take_name(&p)))
            return false;
    /* No country writes the month first with dots. */
    order = p.is_dotted ? KZ_DMY : order;
    for (int i = 0; i < KZ_COUNT(formats); i++) {
        struct tm day = {0};
        bool fits =
            formats[i].orders & order && fnmatch(formats[i].lengths, p.lengths.text, 0) == 0;
        const char *end = fits ? strptime(p.date.text, formats[i].format, &day) : NULL;
        if (end && !*end) {
            int written = day.tm_mday; /* timegm carries February 30 into March */
            *milliseconds = (int64_t)timegm(&day) * 1000 + p.time_ms;
            return *milliseconds >= 0 && day.tm_year + 1900 < 9999 && day.tm_mday == written;
        }
    }
    return false;
}

int kz_date_orders(const char *text) {
    int orders = 0;
    int64_t milliseconds;
    for (int order = KZ_DMY; order <= KZ_YMD; order *= 2)
        orders |= read_date(text, order, &milliseconds) ? order : 0;
    return orders;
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
    if (strspn(text, DIGITS) == 5)
        return kz_fail(KZ_BAD_INPUT,
                       "'%.60s' is ambiguous: a spreadsheet counts its days from 1900 or from "
                       "1904. Format the column as a date",
                       text);
    return kz_fail(KZ_BAD_INPUT,
                   "'%.60s' is not a date%s. Write it as 2025-01-31 14:00, with any time zone as "
                   "an offset such as +01:00",
                   text, kz_date_orders(text) ? " in that order" : "");
}
