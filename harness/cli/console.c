#include "cli/console.h"

#include "support/host.h"

#include <stdarg.h>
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

void kz_notice(const char *format, ...) {
    char text[2 * KZ_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    kz_clear_progress();
    fflush(stdout);
    fprintf(stderr, "kzoo: %s\n", text);
}

void kz_show_progress(int done, int total, const char *current) {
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
    } else if (done == 0) {
        logged = kz_seconds();
    } else if (kz_seconds() - logged > LOG_EVERY_SECONDS) {
        logged = kz_seconds();
        kz_notice("%s", line);
    }
}

static void on_notice(void *closure, const char *text) {
    kz_notice("%s", text);
}

static void on_progress(void *closure, int done, int total, const char *current) {
    kz_show_progress(done, total, current);
}

const kz_listener kz_console = {on_notice, on_progress};

const char *kz_style_code(kz_style style) {
    static const char *const codes[] = {"\033[0m",  "\033[1m",  "\033[2m",
                                        "\033[31m", "\033[32m", "\033[33m"};
    const char *no_colour = getenv("NO_COLOR");
    return is_terminal(fileno(stdout)) && !(no_colour && *no_colour) ? codes[style] : "";
}
