#include "model/durations.h"

#include "support/text.h"

/* Takes a number and its unit from the text, or gives -1. */
static double take_duration(const char **text, bool needs_unit) {
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    int length = (int)strspn(*text, "0123456789.");
    kz_word digits = kz_format("%.*s", length, *text);
    char *end;
    double number = kz_read_number(digits.text, &end);
    if (length == 0 || end != digits.text + length)
        return -1;
    *text += length;
    for (int i = 0; i < KZ_COUNT(units); i++)
        if (strncmp(*text, units[i].name, strlen(units[i].name)) == 0) {
            *text += strlen(units[i].name);
            return number * units[i].seconds;
        }
    return **text || needs_unit ? -1 : number;
}

kz_status kz_parse_duration(const char *option, const char *text, double *duration) {
    double seconds = 0, part = 0;
    for (const char *rest = text; *rest && part >= 0;) {
        part = take_duration(&rest, rest != text);
        seconds += part;
    }
    if (part < 0 || seconds <= 0 || seconds > KZ_LONGEST_BUDGET)
        return kz_fail(KZ_BAD_INPUT,
                       "%s takes a time above 0 and up to 30d, such as 90s, 30m or 1h30m; "
                       "not '%.100s'",
                       option, text);
    *duration = seconds;
    return KZ_OK;
}
