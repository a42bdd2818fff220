#include "cli/console.h"

#include "support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool progress_showing;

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
    if (kz_is_terminal(STDERR_FILENO)) {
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
