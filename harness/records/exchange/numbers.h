/* Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1.2345E+03. */
#ifndef KZOO_NUMBERS_H
#define KZOO_NUMBERS_H

#include "store/database.h"
#include "support/text.h"

/* A set of decimal marks. */
enum { KZ_POINT = 1, KZ_COMMA = 2, KZ_ANY_MARK = 3 };

/* The marks with which the text is a number of the type, SQLITE_INTEGER or SQLITE_FLOAT. */
int kz_decimal_marks(const char *text, int type);

/* Sets a field, of the type that it has. Fails if the marks disagree about the value. */
kz_status kz_parse_decimal(const char *text, int marks, kz_field *field);

/* Short text that gives the same bits back, and is a JSON number. */
kz_word kz_exact_text(double value);

#endif
