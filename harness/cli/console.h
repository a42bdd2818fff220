/* Notices and progress, on standard error, and colour on standard output. */
#ifndef KZOO_CONSOLE_H
#define KZOO_CONSOLE_H

#include "support/listener.h"
#include "support/styles.h"

extern const kz_listener kz_console;

/* "kzoo: ...", on a line of its own. */
#define kz_notice(...) kz_tell(&kz_console, __VA_ARGS__)

/* Before anything else is printed. */
void kz_clear_progress(void);

#define kz_style_code(style) kz_style_on(stdout, style)

#endif
