/* The registry that grows as files are loaded. What is added comes from users, so it is checked. */
#ifndef KZOO_LOAD_REGISTRY_H
#define KZOO_LOAD_REGISTRY_H

#include "support/text.h"

#include <kzoo/harness.h>

/* The longest name of an op, a variant, an axis or a knob. Any two fit a kz_word. */
enum { KZ_LONGEST_NAME = 31 };

kz_status kz_open_registry(const kz_registry *base);

/* `file` is for messages. Everything given must last as long as the process. */
kz_status kz_register_op(const char *file, const kz_op *op);
kz_status kz_register_variant(const char *file, kz_registered registered);

/* The `file` that a variant was registered with; NULL if it is built in. */
const char *kz_variant_file(int registered);

/* Checks what had to wait for every op, and gives the whole. */
kz_status kz_close_registry(const kz_registry **registry);

/* Equal for two registries that have the same code in the same places. */
kz_word kz_fingerprint(const kz_registry *registry);

#endif
