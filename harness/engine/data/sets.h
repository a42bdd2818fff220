/* The sets of inputs that a case is tried on: its own, and others that show what those cannot. */
#ifndef KZOO_SETS_H
#define KZOO_SETS_H

#include "data/inputs.h"

typedef enum {
    KZ_OWN_SET,
    KZ_LAST_SET,   /* generated anew, to show that a variant has not kept its result */
    KZ_SAMPLE_SET, /* likewise, for a timed sample */
    KZ_PROBE_SET,
    /* The last set with all buffers but one generated anew, for a cache whose key is that one. */
    KZ_MIXED_SET,
    /* The case's own with their last bits changed: as much work, and yet never seen. */
    KZ_NUDGED_SET
} kz_set_kind;

typedef struct {
    kz_set_kind kind;
    int probe;
    uint64_t entropy; /* below 2^53; with 0, the inputs follow from the case's seed alone */
} kz_input_set;

/* Never 0, and never the same twice, whatever the seed. */
uint64_t kz_draw_entropy(void);

/* The case as the op and the variants see it on these inputs. */
kz_case kz_case_of_set(const kz_case *c, kz_input_set set);

/* KZ_UNSUPPORTED if the case has no such probe, or no mixed set. */
kz_status kz_make_set(const kz_case *c, kz_input_set set, const kz_input_words *words,
                      kz_buffers *inputs);

/* The buffer that a mixed set keeps, or NULL if the case has no such set. */
const kz_view *kz_kept_view(const kz_case *c, const kz_layout *layout);

/* A set on the host alone. Free `block` whatever this returns. */
kz_status kz_make_host_inputs(const kz_case *c, kz_input_set set, const kz_input_words *words,
                              const kz_layout *layout, kz_buffers *inputs, void **block);

#endif
