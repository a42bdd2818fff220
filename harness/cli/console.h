/* Notices and progress, on standard error, and colour on standard output. */
#ifndef KZOO_CONSOLE_H
#define KZOO_CONSOLE_H

#include <kzoo/harness.h>

/* Passes a library's notices and progress to the functions below. */
extern const kz_listener kz_console;

/* "kzoo: ...", on a line of its own. */
void kz_notice(const char *format, ...) KZ_PRINTF(1, 2);

/* On a terminal, one line that is rewritten. In a log, a plain line every few seconds. */
void kz_show_progress(int done, int total, const char *current);

/* Before anything else is printed. */
void kz_clear_progress(void);

typedef enum { KZ_PLAIN, KZ_BOLD, KZ_DIM, KZ_RED, KZ_GREEN, KZ_YELLOW } kz_style;

/* The escape sequence; empty unless standard output is a terminal and NO_COLOR is unset. */
const char *kz_style_code(kz_style style);

#endif
