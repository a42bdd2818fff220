/* From a .c or .cu file to a plug-in in the cache. */
#ifndef KZOO_LOAD_COMPILE_H
#define KZOO_LOAD_COMPILE_H

#include "load/cache.h"
#include "support/listener.h"

/* `source` is an absolute path. The compiler's own messages go to standard error. */
kz_status kz_compile(const char *source, bool is_cuda, const kz_listener *listener,
                     kz_compiled *compiled);

#endif
