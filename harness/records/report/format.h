/* Stored text and figures, made fit for a page, a chart or a file's name. */
#ifndef KZOO_REPORT_FORMAT_H
#define KZOO_REPORT_FORMAT_H

#include "history/keys.h"
#include "support/text.h"

#include <sqlite3.h>

/* Appends to a page. The format is markup, and knows only %s and %d; every %s is escaped, for text
 * or for an attribute in double quotes. Running out of memory shows when the page is saved. */
void kz_html(sqlite3_str *page, const char *format, ...) KZ_PRINTF(2, 3);

/* Appends the text as a JavaScript string, with its quotes. */
void kz_append_script_string(sqlite3_str *script, const char *text);

void kz_free_string(sqlite3_str *string);

/* Lower-case letters, digits and underscores, with a hyphen for each run of anything else. Names
 * that differ can give one word. */
kz_word kz_file_word(const char *text);

/* Twelve hexadecimal digits for the texts. */
#define KZ_DIGEST(...) kz_short_digest(KZ_HASH(__VA_ARGS__))
kz_word kz_short_digest(uint64_t hash);

kz_word kz_figure_text(double value); /* "0.25", "22.4", "2,240": three figures, or all whole */
kz_word kz_count_text(int64_t count); /* "12,400" */
kz_word kz_duration_text(double us);  /* "224.4 µs", "1.870 ms" */
kz_word kz_change_text(double ratio); /* "+3.1%", or "×2.40" */
kz_word kz_minute_text(const char *started_at); /* "2026-03-04 02:00" */
kz_word kz_card_text(const char *uuid);         /* "GPU-3f2a91c0" */

#endif
