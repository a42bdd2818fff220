/* The cache of compiled plug-ins.
 *
 * kzoo-KEY.inputs lists the files that the last compilation with that key read. kzoo-HASH.so is
 * named for the key and for those files' contents, so it never changes. Both arrive by renaming,
 * and so any number of processes may share the folder with no lock. */
#ifndef KZOO_LOAD_CACHE_H
#define KZOO_LOAD_CACHE_H

#include "load/toolchain.h"
#include "support/files.h"

typedef struct {
    kz_path path;
    kz_word source_hash; /* of the file, its headers but for the system's, and its flags */
} kz_compiled;

/* Makes the folder if need be. */
kz_status kz_find_cache(kz_path *cache);

bool kz_find_compiled(const char *cache, const kz_toolchain *toolchain, kz_compiled *compiled);

/* Moves in `object`, a file in the cache's folder that was made from `inputs`. */
kz_status kz_keep_compiled(const char *cache, const kz_toolchain *toolchain, const kz_words *inputs,
                           const char *object, kz_compiled *compiled);

/* The folder of CUDA's headers, ending with a slash, if the inputs include those; or else empty. */
kz_path kz_toolkit_headers(const kz_words *inputs);

#endif
