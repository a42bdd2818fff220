/* CSV's rows, dates and numbers, with no database to slow them. What we write must read back. */
#include "exchange/cells.h"

#include "exchange/dates.h"
#include "exchange/numbers.h"

#include <stdlib.h>
#include <string.h>

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_values(const char *cell) {
    kz_word date, again;
    for (int order = KZ_DMY; order <= KZ_YMD; order *= 2)
        if (kz_parse_date(cell, order, &date) == KZ_OK)
            require(kz_parse_date(date.text, KZ_ANY_ORDER, &again) == KZ_OK &&
                    strcmp(date.text, again.text) == 0);
    kz_field whole = {.type = SQLITE_INTEGER}, real = {.type = SQLITE_FLOAT}, exact = real;
    if (kz_parse_decimal(cell, KZ_COMMA, &whole) == KZ_OK)
        require(kz_decimal_marks(cell, SQLITE_FLOAT) & KZ_COMMA);
    if (kz_parse_decimal(cell, KZ_ANY_MARK, &real) == KZ_OK)
        require(kz_parse_decimal(kz_exact_text(real.real).text, KZ_POINT, &exact) == KZ_OK &&
                exact.real == real.real);
}

static void check_round_trip(const char *cell) {
    static kz_csv_reader reader = {.delimiter = ','};
    char *written = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&written, &size);
    require(out != NULL);
    kz_write_csv_cell(out, cell);
    fclose(out);
    char first = written[*written == '"'];
    require(!first || !strchr("=+-@\t\r", first));
    reader.at = written;
    require(kz_read_csv_row(&reader) == KZ_OK && reader.count == (*cell != '\0'));
    require(!*cell || strcmp(reader.cells[0], cell) == 0);
    free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static kz_csv_reader reader;
    char *text = NULL;
    int64_t line = 0;
    FILE *in = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!in)
        return 0;
    if (kz_read_text(in, (int64_t)size, &text, &line) == KZ_OK) {
        reader.at = text;
        reader.delimiter = ",;\t"[size % 3];
        while (*reader.at && kz_read_csv_row(&reader) == KZ_OK)
            for (int i = 0; i < reader.count; i++) {
                check_values(reader.cells[i]);
                check_round_trip(reader.cells[i]);
            }
    }
    fclose(in);
    free(text);
    return 0;
}
