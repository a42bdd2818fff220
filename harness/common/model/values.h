/* An axis's values as they are typed: 4096, 4k, 1e6, lists, and ranges such as 1k..64k*2. */
#ifndef KZOO_VALUES_H
#define KZOO_VALUES_H

#include "support/text.h"

#include <kzoo/op.h>

enum { KZ_MAX_VALUES = 4096 };

typedef struct {
    double values[KZ_MAX_VALUES];
    int count;
} kz_value_list;

/* One number within the axis's range. */
kz_status kz_parse_number(const kz_axis *axis, const char *text, double *value);

/* The text's position among the choices, which end with NULL. */
kz_status kz_parse_choice(const char *what, const char *const *choices, const char *text,
                          int *choice);

/* A comma-separated list. Repeats are dropped. */
kz_status kz_parse_values(const kz_axis *axis, const char *text, kz_value_list *list);

/* The shortest text that parses back to the same value. */
kz_word kz_value_text(const kz_axis *axis, double value);

/* The same as a JSON number or string. */
kz_word kz_value_json(const kz_axis *axis, double value);

/* "0 to 1", "f32, f16, bf16": what the axis accepts. */
void kz_describe_range(const kz_axis *axis, char *text, size_t size);

#endif
