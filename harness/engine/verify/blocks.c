#include "verify/blocks.h"

#include "verify/fences.h"

const char *const kz_fence_names[] = {"none", "end", "start", NULL};

/* A guard zone holds a few rows of most real matrices, and is a whole number of pages. */
enum { GUARD = 64 << 10 };

kz_extent kz_extent_of(kz_positioning positioning, int64_t bytes, int64_t unit) {
    int64_t shift = positioning.offset * unit, whole = kz_divide_up(bytes, unit) * unit;
    switch (positioning.placement) {
    case KZ_FENCED_END:
        return (kz_extent){(kz_divide_up(whole, GUARD) + 1) * GUARD - whole, bytes, whole - bytes};
    case KZ_FENCED_START:
        return (kz_extent){shift, bytes, GUARD};
    case KZ_BARE:
        return (kz_extent){shift, bytes, 0};
    default:
        return (kz_extent){GUARD + shift, bytes, GUARD};
    }
}

static bool is_fenced(kz_placement placement) {
    return placement == KZ_FENCED_END || placement == KZ_FENCED_START;
}

kz_status kz_allocate_block(kz_device *device, kz_placement placement, int64_t bytes, kz_word name,
                            char **block) {
    if (!is_fenced(placement))
        return device->allocate(device, bytes, (void **)block);
    if (device->upload)
        return kz_fail(KZ_UNSUPPORTED, "only the CPU has fences");
    return kz_map_fenced(bytes, name, block);
}

void kz_release_block(kz_device *device, kz_placement placement, char *block) {
    if (is_fenced(placement))
        kz_unmap_fenced(block);
    else
        device->release(device, block);
}
