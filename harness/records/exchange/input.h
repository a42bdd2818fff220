/* A file to import, as UTF-8. */
#ifndef KZOO_INPUT_H
#define KZOO_INPUT_H

#include <kzoo/base.h>

#include <stdio.h>

enum { KZ_LARGEST_FILE = 512 << 20, KZ_LONGEST_LINE = 1 << 20 };

/* Reads to the end, and decodes UTF-8, UTF-16, UTF-32 or Windows-1252. `expected` is the size, if
 * it is known. A failure sets the line, if there is one. Free the text whatever this returns. */
kz_status kz_read_text(FILE *in, int64_t expected, char **text, int64_t *line);

/* The line, counted from 1, that holds that byte of the text. */
int64_t kz_line_at(const char *text, size_t offset);

#endif
