/* Cuts a workspace into parts. A variant that calls other ops lends them what is left. */
#ifndef KZOO_TREE_WORKSPACE_H
#define KZOO_TREE_WORKSPACE_H

#include "training.h"

/* Takes a part off the front of the context's workspace. */
static inline void *tree_take(kz_context *context, int64_t bytes) {
    char *part = (char *)context->workspace;
    context->workspace = part ? part + tree_aligned(bytes) : NULL;
    context->workspace_bytes -= tree_aligned(bytes);
    return part;
}

/* A context with no workspace, to learn how much a variant would take. */
static inline kz_context tree_measuring(const kz_context *context) {
    kz_context empty = *context;
    empty.workspace = NULL;
    empty.workspace_bytes = 0;
    return empty;
}

static inline int64_t tree_taken(const kz_context *measuring) {
    return -measuring->workspace_bytes;
}

/* If no variant can run, the call itself will say so. */
static inline int64_t tree_workspace_of(const char *op, const void *args,
                                        const kz_context *context) {
    int64_t bytes = 0;
    kz_dispatch_workspace(op, args, context, &bytes);
    return bytes;
}

#endif
