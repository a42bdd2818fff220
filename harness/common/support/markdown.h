/* Markdown that fits in a comment on a pull request, and in which users' text stays text. A page is
 * a sequence of items, such as rows, the most important first. */
#ifndef KZOO_SUPPORT_MARKDOWN_H
#define KZOO_SUPPORT_MARKDOWN_H

#include <kzoo/base.h>

#include <stdio.h>

/* GitHub refuses a comment of more than 65,536 characters. */
enum { KZ_MARKDOWN_BYTES = 60000 };

/* Starts zeroed. */
typedef struct {
    char text[KZ_MARKDOWN_BYTES - 200]; /* the rest is for saying what was left out */
    size_t size, kept;
    bool is_full;
    int left_out;
} kz_markdown;

/* Adds the program's own markup. */
void kz_add_markup(kz_markdown *page, const char *format, ...) KZ_PRINTF(2, 3);

/* Adds some markup, and then anybody's text, escaped and on one line, so that it is safe in a
 * table's cell too. A long one is cut short, lest it crowd out the other items. */
void kz_add_escaped(kz_markdown *page, const char *markup, const char *text);

/* Ends an item. The first that does not fit is left out whole, and so is each one after it. */
void kz_end_item(kz_markdown *page);

/* Prints the ended items, and then, if need be, "12 more NOUNs are left out". */
void kz_print_markdown(const kz_markdown *page, const char *noun, FILE *out);

#endif
