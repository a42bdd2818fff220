#include "exchange/cells.h"

#include "support/text.h"
#include "support/utf8.h"

#include <csv.h>
#include <string.h>

/* Texts that already have apostrophes before such a start get one more, so removing one is safe. */
static bool needs_apostrophe(const char *text) {
    text += strspn(text, "'");
    return *text && strchr("=+-@ \t\r\n", *text);
}

void kz_write_csv_cell(FILE *out, const char *text) {
    bool quoted = strpbrk(text, "\",;| \t\r\n\xC2") != NULL;
    fputs(quoted ? "\"" : "", out);
    fputs(needs_apostrophe(text) ? "'" : "", out);
    while (*text) {
        /* One broken character would make the whole file read as another encoding. */
        int length = kz_character_length(text);
        if (*text == '"')
            fputc('"', out);
        fwrite_unlocked(length ? text : "\uFFFD", 1, length ? (size_t)length : 3, out);
        text += length ? length : 1;
    }
    fputs(quoted ? "\"" : "", out);
}

const char *kz_next_line(const char *at) {
    at += strcspn(at, "\r\n");
    size_t returns = strspn(at, "\r");
    /* Python's csv module, writing in text mode on Windows, ends lines with CR CR LF. */
    return at + (returns <= 2 && at[returns] == '\n' ? returns + 1 : *at != '\0');
}

typedef struct {
    kz_csv_reader *reader;
    char *free_text; /* where the next cell goes */
    bool is_in_cell, has_ended, has_too_many;
} row;

static void keep_cell(void *bytes, size_t length, void *closure) {
    row *w = closure;
    kz_csv_reader *r = w->reader;
    char *cell = w->free_text;
    w->free_text = mempcpy(cell, bytes, length + 1);
    w->is_in_cell = false;
    /* A sheet with a whole row formatted is saved with thousands of empty cells. */
    if (r->count < KZ_MAX_CELLS)
        r->cells[r->count++] = cell + (*cell == '\'' && needs_apostrophe(cell));
    else
        w->has_too_many |= length > 0;
}

static void end_row(int terminator, void *closure) {
    ((row *)closure)->has_ended = true;
}

/* Spreadsheets pad with no-break spaces too, which libcsv's test of one byte cannot tell. */
static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t' || kz_starts_with(at, "\u00A0")))
        at += *at == '\xC2' ? 2 : 1;
    return at;
}

static size_t length_without_spaces(const char *start, const char *end) {
    const char *kept = start;
    for (const char *at = start; (at = skip_spaces(at, end)) < end;)
        kept = ++at;
    return (size_t)(kept - start);
}

/* libcsv gets the text up to one delimiter or line end at a time. It is then strict only within a
 * quoted cell, so that a bare {"n":8} is read, and every kind of line end reaches it as LF. */
static kz_status parse_row(struct csv_parser *parser, row *w) {
    kz_csv_reader *r = w->reader;
    const char ends[] = {r->delimiter, '\r', '\n', '\0'};
    for (const char *start = r->at; !w->has_ended;) {
        size_t length = strcspn(r->at, ends);
        const char *end = r->at + length, *mark = *end == r->delimiter ? ends : "\n";
        if (end - start >= KZ_LONGEST_LINE)
            return kz_fail(KZ_BAD_INPUT, "the row is too long: the limit is %d bytes",
                           KZ_LONGEST_LINE);
        if (!w->is_in_cell) {
            r->at = skip_spaces(r->at, end);
            bool is_quoted = *r->at == '"';
            length = is_quoted ? (size_t)(end - r->at) : length_without_spaces(r->at, end);
            csv_set_opts(parser, CSV_APPEND_NULL | CSV_REPALL_NL | (is_quoted ? CSV_STRICT : 0));
            w->is_in_cell = true;
        }
        r->at += csv_parse(parser, r->at, length, keep_cell, end_row, w);
        if (skip_spaces(r->at, end) < end || !csv_parse(parser, mark, 1, keep_cell, end_row, w))
            return csv_error(parser) != CSV_EPARSE
                       ? kz_out_of_memory()
                       : kz_fail(KZ_BAD_INPUT, "cell %d goes on after its closing quote",
                                 r->count + 1);
        if (!*end && !w->has_ended)
            return kz_fail(KZ_BAD_INPUT, "a quote is never closed; the file may be truncated");
        r->has_line_end = *end != '\0';
        r->line += mark != ends;
        r->at = mark == ends ? end + 1 : kz_next_line(end);
    }
    return w->has_too_many ? kz_fail(KZ_BAD_INPUT, "too many cells: the limit is %d", KZ_MAX_CELLS)
                           : KZ_OK;
}

kz_status kz_read_csv_row(kz_csv_reader *reader) {
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)reader->delimiter);
    reader->count = 0;
    kz_status status = parse_row(&parser, &(row){reader, reader->text});
    csv_free(&parser);
    return status;
}
