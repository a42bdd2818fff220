/* A case's buffers on the device, each between guard zones, and what it takes to set them up for a
 * launch and to see afterwards whether the launch stayed within its outputs. */
#ifndef KZOO_GUARDED_H
#define KZOO_GUARDED_H

#include "cases/case.h"
#include "verify/blocks.h"

enum { KZ_PATTERNS = 3, KZ_SLICES = 16 };

/* The byte that outputs and workspace are filled with before a launch. */
uint8_t kz_poison(int pattern);

typedef struct {
    int64_t begin, end;
} kz_interval;

typedef struct {
    kz_device *device;
    const kz_layout *layout;
    kz_positioning positioning;
    kz_buffers live;     /* what variants see */
    kz_buffers inputs;   /* dense, on the host */
    kz_buffers pristine; /* dense, on the device; on the CPU, the same memory as `inputs` */
    char *workspace;

    char *blocks[KZ_MAX_VIEWS], *workspace_block;
    int64_t workspace_block_bytes;
    void *input_block, *pristine_block, *point_block;
    bool points_copied;
    int pattern;             /* of the last reset */
    int64_t workspace_bytes; /* likewise */
    /* For an output that overwrites an input, the bytes of each slice that launches change. */
    kz_interval changed[KZ_MAX_VIEWS][KZ_SLICES];
} kz_guarded;

/* Pointers with the alignment that the real ones will have, to ask variants about a case. */
kz_buffers kz_stand_in_buffers(const kz_layout *layout, kz_positioning positioning);

/* The device memory that a set of guarded buffers takes, less its copy of the inputs. */
int64_t kz_guarded_bytes(const kz_layout *layout, kz_positioning positioning,
                         int64_t workspace_bytes);

/* Close the buffers whatever this returns. */
kz_status kz_open_guarded(kz_guarded *guarded, kz_device *device, const kz_layout *layout,
                          kz_positioning positioning, int64_t workspace_bytes);
void kz_close_guarded(kz_guarded *guarded);

/* Sends `inputs` to the device, after they were filled. */
kz_status kz_load_inputs(kz_guarded *guarded);

kz_region kz_live_region(const kz_guarded *guarded, int view);
kz_region kz_dense_region(const kz_buffers *dense, int view);

/* Queues fresh inputs, and guards around the buffers and a workspace of this size. */
kz_status kz_reset_guarded(kz_guarded *guarded, int pattern, int64_t workspace_bytes);

/* Queues the last reset's poison, for the outputs and this much of the workspace. */
kz_status kz_poison_guarded(kz_guarded *guarded, int64_t workspace_bytes);

/* KZ_FAILED, saying where, if an input, a guard zone or padding changed since the reset. This
 * destroys the views of any allocation that has padding. */
kz_status kz_inspect_guarded(kz_guarded *guarded);

/* Copy the outputs to, and compare them with, dense arrays on the device. `view` is the first
 * output that differs, or -1. */
kz_status kz_gather_outputs(kz_guarded *guarded, const kz_buffers *dense);
kz_status kz_compare_outputs(kz_guarded *guarded, const kz_buffers *dense, int *view,
                             kz_difference *difference);

/* Learns from outputs on the host which parts of the inputs a launch overwrites, so that restoring
 * between samples copies those parts alone. It reads only exact outputs that overwrite an input. */
void kz_note_changes(kz_guarded *guarded, const kz_buffers *outputs);
kz_status kz_restore_changes(kz_guarded *guarded);

/* KZ_FAILED, saying where, if any launch since the reset has written outside those parts. */
kz_status kz_inspect_unchanged(kz_guarded *guarded);

/* Hashes those parts, and the outputs that overwrite nothing. */
kz_status kz_digest_outputs(kz_guarded *guarded, uint64_t *digest);

/* Hashes the inputs that were last loaded. */
kz_status kz_digest_inputs(kz_guarded *guarded, uint64_t *digest);

/* Finding late writes. A few points of the same parts, spread evenly, are copied so quickly that
 * work which is still going on cannot finish first. The check, after a wait, is KZ_FAILED if any of
 * them has changed since. Allocate once, before any gate. */
kz_status kz_allocate_points(kz_guarded *guarded);
kz_status kz_copy_points(kz_guarded *guarded);
kz_status kz_check_late_writes(kz_guarded *guarded);

#endif
