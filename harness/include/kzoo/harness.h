/* The harness as a whole: a registry of ops and variants, and the command line over it. */
#ifndef KZOO_HARNESS_H
#define KZOO_HARNESS_H

#include <kzoo/op.h>

KZ_BEGIN_C

typedef struct {
    const kz_variant *variant;
    const char *source_hash; /* of its file, the project's headers in it, and its flags */
    /* The harness's own, for a variant that was loaded. Leave them zero. */
    const struct kz_adapter *adapter;
    bool on_any_device;
} kz_registered;

typedef struct {
    const kz_op *const *ops;
    int op_count;
    const kz_registered *variants;
    int variant_count;
} kz_registry;

/* Receives what is worth telling a user, but is neither a result nor an error. Either function may
 * be NULL. */
typedef struct {
    void (*notice)(void *closure, const char *text);
    void (*progress)(void *closure, int done, int total, const char *current);
    void *closure;
} kz_listener;

/* Everything in zoo/, as the build found it. */
extern const kz_registry kz_zoo;

/* Runs a command line and returns its exit status. Workers are new copies of the calling program,
 * whose main must pass its arguments here unchanged. */
int kz_main(int argc, char **argv, const kz_registry *registry);

KZ_END_C
#endif
