/* Notices and progress, on standard error, and colour on standard output. */
#ifndef KZOO_CONSOLE_H
#define KZOO_CONSOLE_H

#include "support/listener.h"

extern const kz_listener kz_console;

/* "kzoo: ...", on a line of its own. */
#define kz_notice(...) kz_tell(&kz_console, __VA_ARGS__)

/* Before anything else is printed. */
void kz_clear_progress(void);

typedef enum { KZ_PLAIN, KZ_BOLD, KZ_DIM, KZ_RED, KZ_GREEN, KZ_YELLOW } kz_style;

/* The escape sequence; empty unless standard output is a terminal and NO_COLOR is unset. */
const char *kz_style_code(kz_style style);

#endif
