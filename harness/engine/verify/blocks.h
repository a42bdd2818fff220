/* Where an allocation lies within the block of device memory that holds it. */
#ifndef KZOO_BLOCKS_H
#define KZOO_BLOCKS_H

#include "devices/device.h"

typedef enum {
    KZ_GUARDED,      /* between guard zones, which show stray writes */
    KZ_FENCED_END,   /* on the CPU, ending at an unmapped page, which stops stray reads too */
    KZ_FENCED_START, /* likewise starting at one */
    KZ_BARE          /* of its exact size and unpoisoned, or a sanitizer would see nothing amiss */
} kz_placement;

/* What --fence takes, for the first three. Ends with NULL. */
extern const char *const kz_fence_names[];

typedef struct {
    kz_placement placement;
    int64_t offset; /* elements by which each allocation is moved off its alignment */
} kz_positioning;

/* The bytes before, in and after the allocation. A block starts on a page. */
typedef struct {
    int64_t front, body, back;
} kz_extent;

/* At a fenced end, the size decides the alignment: a multiple of `unit`, and no more. */
kz_extent kz_extent_of(kz_positioning positioning, int64_t bytes, int64_t unit);

static inline int64_t kz_extent_bytes(kz_extent extent) {
    return extent.front + extent.body + extent.back;
}

/* The name is for the message, should a fence be hit. */
kz_status kz_allocate_block(kz_device *device, kz_placement placement, int64_t bytes, kz_word name,
                            char **block);
void kz_release_block(kz_device *device, kz_placement placement, char *block);

#endif
