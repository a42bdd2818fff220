#include "report/format.h"

#include "support/utf8.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

enum { ASCII = 0x80 };

static const char *const html_escapes[ASCII] = {['&'] = "&amp;",  ['<'] = "&lt;",   ['>'] = "&gt;",
                                                ['"'] = "&quot;", ['\''] = "&#39;", ['\n'] = "\n",
                                                ['\t'] = "\t"};
static const char *const script_escapes[ASCII] = {
    ['\\'] = "\\\\", ['"'] = "\\\"", ['<'] = "\\x3C", ['\n'] = "\\n", ['\t'] = "\\t"};

/* What is no letter, and has no escape, becomes the replacement character. */
static void append_escaped(sqlite3_str *out, const char *text, const char *const *escapes) {
    const char *plain = text;
    while (*text) {
        int size = kz_letter_size(text);
        const char *escape = (unsigned char)*text < ASCII ? escapes[(unsigned char)*text] : NULL;
        if (escape || size == 0) {
            sqlite3_str_append(out, plain, (int)(text - plain));
            sqlite3_str_appendall(out, escape ? escape : "\uFFFD");
            plain = text + 1;
        }
        text += size ? size : 1;
    }
    sqlite3_str_appendall(out, plain);
}

void kz_append_script_string(sqlite3_str *script, const char *text) {
    sqlite3_str_appendall(script, "\"");
    append_escaped(script, text, script_escapes);
    sqlite3_str_appendall(script, "\"");
}

void kz_html(sqlite3_str *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strchr(format, '%')); format = mark + 2) {
        sqlite3_str_append(page, format, (int)(mark - format));
        if (mark[1] == 's')
            append_escaped(page, va_arg(arguments, const char *), html_escapes);
        else if (mark[1] == 'd')
            sqlite3_str_appendf(page, "%d", va_arg(arguments, int));
        else if (mark[1] == '%')
            sqlite3_str_appendall(page, "%");
        else
            abort();
    }
    sqlite3_str_appendall(page, format);
    va_end(arguments);
}

void kz_free_string(sqlite3_str *string) {
    sqlite3_free(sqlite3_str_finish(string));
}

static bool suits_a_file(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

kz_word kz_file_word(const char *text) {
    enum { LONGEST = 40 };
    kz_word word = {""};
    for (const char *at = text; *at && strlen(word.text) < LONGEST; at++)
        if (suits_a_file(*at))
            kz_append(word.text, sizeof word.text, "%s%c",
                      word.text[0] && !suits_a_file(at[-1]) ? "-" : "",
                      tolower((unsigned char)*at));
    return word.text[0] ? word : kz_format("unnamed");
}

kz_word kz_short_digest(uint64_t hash) {
    return kz_format("%012" PRIx64, (hash ^ hash >> 48) & ((UINT64_C(1) << 48) - 1));
}

kz_word kz_count_text(int64_t count) {
    kz_word digits = kz_format("%" PRId64, count), word = {""};
    size_t size = strlen(digits.text);
    for (size_t i = 0; i < size; i++)
        kz_append(word.text, sizeof word.text, "%s%c", i && (size - i) % 3 == 0 ? "," : "",
                  digits.text[i]);
    return word;
}

kz_word kz_figure_text(double value) {
    if (value < 0.1 || !(value < 1e12))
        return kz_format("%.2g", value);
    if (value >= 99.95)
        return kz_count_text(llround(value));
    return kz_format("%.*f", value < 9.995 ? 2 : 1, value);
}

kz_word kz_duration_text(double us) {
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double value = us * 1000;
    int unit = 0;
    for (; value >= 999.95 && unit + 1 < KZ_COUNT(units); unit++)
        value /= 1000;
    return kz_format("%#.4g\u00A0%s", value, units[unit]);
}

kz_word kz_change_text(double ratio) {
    if (ratio >= 1.995)
        return kz_format("×%s", kz_figure_text(ratio).text);
    double percent = 100 * fabs(ratio - 1);
    return kz_format("%s%.*f%%", ratio < 1 ? "−" : "+", percent < 9.95, percent);
}

kz_word kz_minute_text(const char *started_at) {
    if (strlen(started_at) < 16)
        return kz_format("%s", started_at);
    return kz_format("%.10s %.5s", started_at, started_at + 11);
}

kz_word kz_card_text(const char *uuid) {
    if (!uuid || !*uuid)
        return kz_format("unnamed card");
    enum { WHOLE = 40, KEPT = 12 };
    return kz_format("%.*s", strlen(uuid) == WHOLE && uuid[KEPT] == '-' ? KEPT : WHOLE, uuid);
}
