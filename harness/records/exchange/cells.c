#include "exchange/cells.h"

#include "support/utf8.h"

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

static bool is_line_end(char c) {
    return c == '\n' || c == '\r' || c == '\0';
}

static size_t space_length(const kz_csv_reader *r, const char *at) {
    if (*at == ' ' || (*at == '\t' && r->delimiter != '\t'))
        return 1;
    return at[0] == '\xC2' && at[1] == '\xA0' ? 2 : 0;
}

static void skip_spaces(kz_csv_reader *r) {
    for (size_t length; (length = space_length(r, r->at));)
        r->at += length;
}

static kz_status put(kz_csv_reader *r, size_t *used, char c) {
    if (*used == sizeof r->text)
        return kz_fail(KZ_BAD_INPUT, "the row is too long: the limit is %d bytes", KZ_LONGEST_LINE);
    r->text[(*used)++] = c;
    return KZ_OK;
}

static kz_status read_quoted(kz_csv_reader *r, size_t *used) {
    for (r->at++; *r->at != '"' || r->at[1] == '"';) {
        if (!*r->at)
            return kz_fail(KZ_BAD_INPUT, "a quote is never closed; the file may be truncated");
        if (is_line_end(*r->at)) {
            KZ_TRY(put(r, used, '\n'));
            r->at = kz_next_line(r->at);
            r->line++;
        } else {
            KZ_TRY(put(r, used, *r->at));
            r->at += *r->at == '"' ? 2 : 1;
        }
    }
    r->at++;
    skip_spaces(r);
    if (*r->at != r->delimiter && !is_line_end(*r->at))
        return kz_fail(KZ_BAD_INPUT, "cell %d goes on after its closing quote", r->count + 1);
    return KZ_OK;
}

static kz_status read_bare(kz_csv_reader *r, size_t *used) {
    size_t kept = *used;
    while (*r->at != r->delimiter && !is_line_end(*r->at)) {
        size_t spaces = space_length(r, r->at);
        for (size_t i = 0; i < (spaces ? spaces : 1); i++)
            KZ_TRY(put(r, used, *r->at++));
        kept = spaces ? kept : *used;
    }
    *used = kept;
    return KZ_OK;
}

kz_status kz_read_csv_row(kz_csv_reader *r) {
    size_t used = 0;
    for (r->count = 0;; r->at++) {
        const char *cell = r->text + used;
        skip_spaces(r);
        KZ_TRY(*r->at == '"' ? read_quoted(r, &used) : read_bare(r, &used));
        KZ_TRY(put(r, &used, '\0'));
        /* A sheet with a whole row formatted is saved with thousands of empty cells. */
        if (r->count < KZ_MAX_CELLS)
            r->cells[r->count++] = cell + (*cell == '\'' && needs_apostrophe(cell));
        else if (*cell)
            return kz_fail(KZ_BAD_INPUT, "too many cells: the limit is %d", KZ_MAX_CELLS);
        if (*r->at != r->delimiter)
            break;
    }
    r->has_line_end = *r->at != '\0';
    r->at = kz_next_line(r->at);
    r->line++;
    return KZ_OK;
}
