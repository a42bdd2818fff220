#include "cli/console.h"

#include "support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool progress_showing;

static bool is_terminal(int file) {
    const char *kind = getenv("TERM");
    return isatty(file) && !(kind && strcmp(kind, "dumb") == 0);
}

void kz_clear_progress(void) {
    if (progress_showing)
        fputs("\r\033[K", stderr);
    progress_showing = false;
}

static void show_notice(void *closure, const char *text) {
    kz_clear_progress();
    fflush(stdout);
    fprintf(stderr, "kzoo: %s\n", text);
}

/* On a terminal, one line that is rewritten. In a log, a plain line every few seconds. */
static void show_progress(void *closure, int done, int total, const char *current) {
    enum { LOG_EVERY_SECONDS = 10 };
    static double logged;
    char line[512] = "";
    kz_append(line, sizeof line, "[%d/%d] %s", done + 1, total, current);
    fflush(stdout);
    if (is_terminal(STDERR_FILENO)) {
        struct winsize window = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
        fprintf(stderr, "\r\033[K%.*s", (window.ws_col ? window.ws_col : 80) - 1, line);
        progress_showing = true;
    } else if (logged == 0) {
        logged = kz_seconds();
    } else if (kz_seconds() - logged > LOG_EVERY_SECONDS) {
        logged = kz_seconds();
        kz_notice("%s", line);
    }
}

const kz_listener kz_console = {show_notice, show_progress};

const char *kz_style_code(kz_style style) {
    static const char *const codes[] = {"\033[0m",  "\033[1m",  "\033[2m",
                                        "\033[31m", "\033[32m", "\033[33m"};
    const char *no_colour = getenv("NO_COLOR");
    return is_terminal(fileno(stdout)) && !(no_colour && *no_colour) ? codes[style] : "";
}
