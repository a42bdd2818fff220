/* CSV with the `results` view's column names, as any spreadsheet saves it. It is read twice: the
 * first pass learns from the whole file how its dates and numbers are written. */
#include "exchange/cells.h"
#include "exchange/dates.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TITLE_LINES = 100 };

typedef struct {
    kz_importer *importer;
    const kz_field *columns[KZ_MAX_CELLS]; /* NULL for one that is not the view's */
    bool has_foreign_values[KZ_MAX_CELLS];
    int width;
    kz_csv_reader row;
} table;

/* "Median (µs)" is median_us. */
static kz_word fold(const char *name) {
    kz_word folded = {""};
    for (size_t length = 0; *name && length + 1 < sizeof folded.text; name++)
        if (strncmp(name, "\u00B5", 2) == 0 || strncmp(name, "\u03BC", 2) == 0) {
            folded.text[length++] = 'u';
            name++;
        } else if (!strchr(" \t\n_-.()[]#", *name)) {
            folded.text[length++] = (char)tolower((unsigned char)*name);
        }
    return folded;
}

static const kz_field *column_named(const kz_columns *view, const char *name) {
    kz_word folded = fold(name);
    for (int i = 0; i < view->count && folded.text[0]; i++)
        if (strcmp(folded.text, fold(view->fields[i].name).text) == 0)
            return &view->fields[i];
    return NULL;
}

/* Takes the row as the header, and lists the columns that it lacks. Gives how many it has. */
static int try_header(table *t, char *lacking, size_t size) {
    int known = 0;
    t->width = 0;
    for (int i = 0; i < t->row.count; i++) {
        t->columns[i] = column_named(&t->importer->view, t->row.cells[i]);
        known += t->columns[i] != NULL;
        t->width = *t->row.cells[i] ? i + 1 : t->width;
    }
    lacking[0] = '\0';
    for (int r = 0; r < KZ_COUNT(kz_required_columns); r++) {
        bool found = kz_setting_for(t->importer, kz_required_columns[r]);
        for (int i = 0; i < t->width; i++)
            found |= t->columns[i] && strcmp(t->columns[i]->name, kz_required_columns[r]) == 0;
        if (!found)
            kz_append(lacking, size, "%s%s", *lacking ? ", " : "", kz_required_columns[r]);
    }
    return known;
}

/* Each line is tried by itself, since a title need not be CSV. */
static kz_status find_header(table *t, const char *text) {
    char delimiters[] = ",;\t|", lacking[128], nearest[128] = "";
    const char *stated = text + (*text == '"');
    if (strncasecmp(stated, "sep=", 4) == 0 && stated[4] && !strchr("\r\n\"", stated[4]))
        snprintf(delimiters, sizeof delimiters, "%c", stated[4]);
    int most = 0;
    for (int64_t line = 1; *text && line <= TITLE_LINES; line++, text = kz_next_line(text))
        for (const char *delimiter = delimiters; *delimiter; delimiter++) {
            t->row.at = text;
            t->row.line = line;
            t->row.delimiter = *delimiter;
            int known =
                kz_read_csv_row(&t->row) == KZ_OK ? try_header(t, lacking, sizeof lacking) : 0;
            if (known > most || (known && !*lacking)) {
                most = known;
                t->importer->line = line;
                memcpy(nearest, lacking, sizeof nearest);
            }
            if (known && !*lacking)
                return KZ_OK;
        }
    if (most)
        return kz_fail(KZ_BAD_INPUT, "the header lacks %s", nearest);
    t->importer->line = 1;
    return kz_fail(KZ_BAD_INPUT, "this is neither JSON, nor CSV with a header that names "
                                 "started_at, device, op, variant and median_us");
}

static kz_status check_header(const table *t) {
    char unknown[400] = "";
    for (int i = 0; i < t->width; i++) {
        for (int j = 0; j < i && t->columns[i]; j++)
            if (t->columns[j] == t->columns[i])
                return kz_fail(KZ_BAD_INPUT, "the header has %s twice", t->columns[i]->name);
        if (!t->columns[i] && *t->row.cells[i])
            kz_append(unknown, sizeof unknown, "%s'%.40s'",
                      *unknown ? ", " : "left out the columns that kzoo does not have: ",
                      t->row.cells[i]);
    }
    if (*unknown)
        kz_tell(&t->importer->settings->listener, "%s: %s", t->importer->name, unknown);
    return KZ_OK;
}

/* Blank rows, comments, and the header again where files were joined. */
static bool is_data(const table *t) {
    int filled = 0, known = 0, headings = 0;
    for (int i = 0; i < t->row.count; i++)
        filled += *t->row.cells[i] != '\0';
    if (filled == 0 || (filled == 1 && t->row.cells[0][0] == '#'))
        return false;
    for (int i = 0; i < t->row.count && i < t->width && headings == known; i++)
        if (t->columns[i]) {
            known++;
            headings += strcmp(fold(t->row.cells[i]).text, fold(t->columns[i]->name).text) == 0;
        }
    return headings < known || known == 0;
}

/* Excel leaves out the empty cells at the end of a row, but then it ends the line. */
static kz_status check_width(const table *t) {
    int count = t->row.count;
    while (count > t->width && !*t->row.cells[count - 1])
        count--;
    if (count > t->width)
        return kz_fail(
            KZ_BAD_INPUT,
            "the row has %d cells, and the header %d; a cell that holds '%c' needs quotes", count,
            t->width, t->row.delimiter);
    if (count < t->width && !t->row.has_line_end)
        return kz_fail(KZ_BAD_INPUT, "the row has %d of its %d cells: the file is truncated", count,
                       t->width);
    for (int i = count; i < t->width; i++)
        for (int r = 0; r < KZ_COUNT(kz_required_columns) && t->columns[i]; r++)
            if (strcmp(t->columns[i]->name, kz_required_columns[r]) == 0)
                return kz_fail(KZ_BAD_INPUT, "the row has %d of its %d cells, and so lacks %s",
                               count, t->width, kz_required_columns[r]);
    return KZ_OK;
}

static void note_foreign_value(table *t, int cell) {
    if (t->has_foreign_values[cell] || kz_is_missing(t->row.cells[cell]))
        return;
    t->has_foreign_values[cell] = true;
    kz_tell(&t->importer->settings->listener,
            "%s: left out the values of %s that are not kzoo's, such as '%.40s'", t->importer->name,
            t->columns[cell]->name, t->row.cells[cell]);
}

static kz_status learn_from_row(table *t) {
    kz_importer *importer = t->importer;
    for (int i = 0; i < t->row.count && i < t->width; i++) {
        const kz_field *column = t->columns[i];
        const char *cell = t->row.cells[i];
        if (column && kz_is_foreign_value(column->name, cell)) {
            note_foreign_value(t, i);
        } else if (column && column->type != SQLITE_TEXT && strpbrk(cell, ".,")) {
            int marks = kz_decimal_marks(cell, column->type);
            importer->decimal_marks &= marks ? marks : KZ_ANY_MARK;
        } else if (column && (strcmp(column->name, "started_at") == 0 ||
                              strcmp(column->name, "committed_at") == 0)) {
            int orders = kz_date_orders(cell);
            importer->date_orders &= orders ? orders : KZ_ANY_ORDER;
        }
    }
    return KZ_OK;
}

static kz_status import_row(table *t) {
    const char *pairs[KZ_MAX_COLUMNS][2];
    int count = 0;
    for (int i = 0; i < t->row.count && i < t->width; i++)
        if (t->columns[i]) {
            pairs[count][0] = t->columns[i]->name;
            pairs[count++][1] = t->row.cells[i];
        }
    return kz_import_pairs(t->importer, (const char *const(*)[2])pairs, count, NULL, NULL);
}

static kz_status visit_rows(table *t, kz_status (*visit)(table *)) {
    const char *first = t->row.at;
    int64_t line = t->row.line;
    while (*t->row.at) {
        t->importer->line = t->row.line;
        KZ_TRY(kz_read_csv_row(&t->row));
        if (is_data(t)) {
            KZ_TRY(check_width(t));
            KZ_TRY(visit(t));
        }
    }
    t->row.at = first;
    t->row.line = line;
    return KZ_OK;
}

static kz_status read_table(table *t, const char *text) {
    kz_importer *importer = t->importer;
    int stated_orders = importer->date_orders;
    KZ_TRY(find_header(t, text));
    KZ_TRY(check_header(t));
    importer->decimal_marks = KZ_ANY_MARK;
    importer->usual_mark = t->row.delimiter == ';' ? KZ_COMMA : KZ_POINT;
    KZ_TRY(visit_rows(t, learn_from_row));
    /* In a file that mixes orders, each date must speak for itself. */
    if (!importer->date_orders)
        importer->date_orders = stated_orders;
    return visit_rows(t, import_row);
}

kz_status kz_read_csv(kz_importer *importer, const char *text) {
    table *t = calloc(1, sizeof *t);
    if (!t)
        return kz_out_of_memory();
    t->importer = importer;
    kz_status status = read_table(t, text);
    free(t);
    return status;
}
