/* Where and in what form a comparison, the regressions or a night's review are written. */
#ifndef KZOO_HISTORY_STREAMS_H
#define KZOO_HISTORY_STREAMS_H

#include <stdio.h>

typedef struct {
    enum { KZ_AS_TEXT, KZ_AS_JSON, KZ_AS_MARKDOWN } format;
    FILE *out;
    FILE *summary; /* takes the closing lines for people, which have no place among JSON Lines */
    const char *red, *green, *yellow, *dim, *plain; /* escape sequences for text; or empty */
} kz_streams;

/* Writes anybody's text, with spaces for its control characters, and ends the line. */
static inline void kz_write_line(FILE *out, const char *text) {
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    fputc('\n', out);
}

#endif
