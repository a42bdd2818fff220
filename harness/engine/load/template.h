/* A file to start a variant from. Until it is filled in, it fails every case. */
#ifndef KZOO_LOAD_TEMPLATE_H
#define KZOO_LOAD_TEMPLATE_H

#include <kzoo/harness.h>

#include <stdio.h>

extern const char *const kz_language_names[]; /* ends with NULL */

/* `language` is a position among those names. */
kz_status kz_write_template(FILE *out, const kz_registry *registry, const char *op, int language);

#endif
