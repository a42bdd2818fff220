/* Files to start from. A variant's fails every case until it is filled in, and an op's passes. */
#ifndef KZOO_LOAD_TEMPLATE_H
#define KZOO_LOAD_TEMPLATE_H

#include "load/registry.h"

#include <stdio.h>

typedef enum { KZ_IN_CUDA, KZ_IN_C, KZ_IN_PYTHON } kz_language;

extern const char *const kz_language_names[]; /* ends with NULL */

kz_status kz_write_variant_template(FILE *out, const kz_registrar *all, const char *op,
                                    kz_language language);

/* `op` is a name that is not taken. */
kz_status kz_write_op_template(FILE *out, const kz_registrar *all, const char *op,
                               kz_language language);

#endif
