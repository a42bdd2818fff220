/* The files that `kzoo new` prints, by language. A @WORD@ stands for a part that is the op's. */
#ifndef KZOO_LOAD_TEMPLATE_TEXTS_H
#define KZOO_LOAD_TEMPLATE_TEXTS_H

#include <stddef.h>

extern const char *const kz_variant_texts[];
extern const char *const kz_op_texts[]; /* NULL for a language that has no ops */

#endif
