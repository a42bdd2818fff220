/* The syntax of CSV: rows, quotes, and the apostrophe that keeps a formula text. */
#ifndef KZOO_CELLS_H
#define KZOO_CELLS_H

#include "exchange/input.h"

enum { KZ_MAX_CELLS = 1024 };

typedef struct {
    const char *at; /* the next row */
    int64_t line;   /* and its line */
    char delimiter;
    const char *cells[KZ_MAX_CELLS];
    int count;
    bool has_line_end;
    char text[KZ_LONGEST_LINE];
} kz_csv_reader;

/* Cells lose the spaces around them, unless those are quoted. A blank line has no cells. */
kz_status kz_read_csv_row(kz_csv_reader *reader);

/* Past the end of the line that `at` is in, whether that is LF, CRLF or CR. */
const char *kz_next_line(const char *at);

/* Writes a text so that kz_read_csv_row gives it back, and no spreadsheet runs it. */
void kz_write_csv_cell(FILE *out, const char *text);

#endif
