/* Writing JSON. SQLite's functions read it. */
#ifndef KZOO_JSON_H
#define KZOO_JSON_H

#include <stdio.h>

/* A string, or null if there is no text. */
void kz_print_json_text(FILE *out, const char *text);

/* Opens an object with these keys and texts, and leaves it open. */
void kz_print_json_texts(FILE *out, const char *const (*pairs)[2], int count);

#endif
