#include "support/styles.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool kz_is_terminal(int file) {
    const char *kind = getenv("TERM");
    return isatty(file) && !(kind && strcmp(kind, "dumb") == 0);
}

const char *kz_style_on(FILE *out, kz_style style) {
    static const char *const codes[] = {"\033[0m",  "\033[1m",  "\033[2m",
                                        "\033[31m", "\033[32m", "\033[33m"};
    const char *no_colour = getenv("NO_COLOR");
    return kz_is_terminal(fileno(out)) && !(no_colour && *no_colour) ? codes[style] : "";
}
