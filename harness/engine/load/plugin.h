/* A plug-in: a shared object with what KZ_OP and KZ_VARIANT define. */
#ifndef KZOO_LOAD_PLUGIN_H
#define KZOO_LOAD_PLUGIN_H

#include <kzoo/base.h>

/* Registers what it defines. `name` is for messages. An empty `source_hash` stands
 * for the hash of the object itself. */
kz_status kz_open_plugin(const char *name, const char *path, const char *source_hash);

#endif
