/* The files that come with the program: include/kzoo, lib and share/kzoo. They lie beside it in a
 * build folder, and beside its bin/ once it is installed. */
#ifndef KZOO_PREFIX_H
#define KZOO_PREFIX_H

#include <kzoo/base.h>

#include <limits.h>

/* The absolute path of `relative`, such as "share/kzoo/peers". KZ_ENVIRONMENT if it is missing. */
kz_status kz_installed_path(const char *relative, char path[PATH_MAX]);

#endif
