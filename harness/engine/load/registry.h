/* The registry that grows as files are loaded. What is added comes from users, so it is checked. */
#ifndef KZOO_LOAD_REGISTRY_H
#define KZOO_LOAD_REGISTRY_H

#include "support/text.h"

#include <kzoo/harness.h>

/* The longest name of an op, a variant, an axis or a knob. Any two fit a kz_word. */
enum { KZ_LONGEST_NAME = 31, KZ_MOST_OPS = 256, KZ_MOST_VARIANTS = 2048 };

/* It points into itself, so it must stay where it was opened. */
typedef struct {
    kz_registry registry;
    const kz_op *ops[KZ_MOST_OPS];
    kz_registered variants[KZ_MOST_VARIANTS];
    const char *op_files[KZ_MOST_OPS], *variant_files[KZ_MOST_VARIANTS]; /* NULL if built in */
} kz_registrar;

kz_status kz_open_registry(kz_registrar *all, const kz_registry *base);

/* `file` is for messages. Everything given must last as long as the registry. */
kz_status kz_register_op(kz_registrar *all, const char *file, const kz_op *op);
kz_status kz_register_variant(kz_registrar *all, const char *file, kz_registered registered);

/* Checks what had to wait for every op. */
kz_status kz_check_registry(const kz_registrar *all);

/* Equal for two registries that have the same code in the same places. */
kz_word kz_fingerprint(const kz_registry *registry);

/* Names go into patterns, settings, JSON and paths as they are. */
kz_status kz_check_name(const char *name);

#endif
