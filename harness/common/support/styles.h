/* Colour, for a stream that is a terminal. */
#ifndef KZOO_STYLES_H
#define KZOO_STYLES_H

#include <stdbool.h>
#include <stdio.h>

/* One that takes escape sequences. */
bool kz_is_terminal(int file);

typedef enum { KZ_PLAIN, KZ_BOLD, KZ_DIM, KZ_RED, KZ_GREEN, KZ_YELLOW } kz_style;

/* The escape sequence; empty unless the stream is a terminal and NO_COLOR is unset. */
const char *kz_style_on(FILE *out, kz_style style);

#endif
