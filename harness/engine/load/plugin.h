/* A plug-in: a shared object with what KZ_OP and KZ_VARIANT define. */
#ifndef KZOO_LOAD_PLUGIN_H
#define KZOO_LOAD_PLUGIN_H

#include "load/registry.h"

/* Each leads to the one that was opened before it. */
typedef struct kz_plugin kz_plugin;

/* Registers what it defines, and adds it to the list even if that fails. `name` is for messages. An
 * empty `source_hash` stands for the hash of the object itself. */
kz_status kz_open_plugin(kz_plugin **list, kz_registrar *all, const char *name, const char *path,
                         const char *source_hash);

/* Forgets those that were opened after `kept`, which may be NULL. */
void kz_close_plugins(kz_plugin **list, const kz_plugin *kept);

#endif
