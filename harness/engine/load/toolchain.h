/* The compiler, the flags and the include path that make a plug-in of a source file. */
#ifndef KZOO_LOAD_TOOLCHAIN_H
#define KZOO_LOAD_TOOLCHAIN_H

#include "support/command.h"

typedef struct {
    bool is_cuda;
    kz_words compiler, flags;
    kz_words own_flags; /* the user's, which win over ours, and may name libraries */
    kz_words folders;   /* of headers */
    uint64_t flags_hash;
    uint64_t key; /* of all that decides the result, but for the files' contents */
} kz_toolchain;

/* Close it whatever this returns. */
kz_status kz_open_toolchain(kz_toolchain *toolchain, const char *source, bool is_cuda);
void kz_close_toolchain(kz_toolchain *toolchain);

#endif
