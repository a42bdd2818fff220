/* A comparison as a table, as JSON Lines or as Markdown. */
#ifndef KZOO_COMPARISON_TABLE_H
#define KZOO_COMPARISON_TABLE_H

#include "history/comparison.h"

kz_status kz_print_comparison(const kz_comparison *comparison);
kz_status kz_print_comparison_json(const kz_comparison *comparison);

/* The verdict, and then as many of the cases that changed or fail as fit in a comment. */
kz_status kz_print_comparison_markdown(const kz_comparison *comparison);

/* Prints anybody's text on one line, with no control characters. */
void kz_print_line(const char *before, const char *text);

#endif
