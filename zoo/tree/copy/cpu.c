/* memcpy, a piece a thread. */
#include "../tree.h"

#include <string.h>

enum { PIECE = 1 << 18 };

static kz_status run(const kz_tree_copy_args *args, const kz_context *context) {
    int64_t bytes = 4 * args->rows;
#pragma omp parallel for if (bytes > PIECE)
    for (int64_t at = 0; at < bytes; at += PIECE)
        memcpy((char *)args->target + at, (const char *)args->source + at,
               (size_t)kz_min(PIECE, bytes - at));
    return KZ_OK;
}

KZ_VARIANT(tree_copy, cpu, .role = KZ_CPU, .idea = "memcpy on every thread", .run = run,
           .deterministic = true);
