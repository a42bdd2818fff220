/* Writing the source of a man page. */
#ifndef KZOO_ROFF_H
#define KZOO_ROFF_H

#include <stdio.h>

/* Prints whole lines in which nothing is a request, or turns into a typographer's sign. */
void kz_roff_text(FILE *out, const char *text);

void kz_roff_in_font(FILE *out, const char *font, const char *text);

/* Breaks it at spaces too, into lines that are short in the source. */
void kz_roff_prose(FILE *out, const char *text);

void kz_roff_term(FILE *out, const char *name, const char *meaning);

#endif
