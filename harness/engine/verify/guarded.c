#include "verify/guarded.h"

#include "support/host.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WORKSPACE_ALIGNMENT = 256, WORKSPACE = KZ_MAX_VIEWS };

/* As floats: NaN, then huge, then ordinary. No one value can pass for a result in all three. */
uint8_t kz_poison(int pattern) {
    static const uint8_t poisons[KZ_PATTERNS] = {0xFF, 0x7B, 0x3C};
    return poisons[pattern];
}

/* The first two differ between allocations, or an overrunning copy would rewrite a guard with its
 * own bytes. The second is tiny, so that a stray addition shows; the third is NaN, so that a stray
 * read does, even if it is multiplied by zero. */
static uint8_t guard_byte(int pattern, int allocation) {
    return (uint8_t)(pattern == 0 ? 0xD1 + allocation : pattern == 1 ? 0x01 + allocation : 0xFF);
}

static kz_extent extent_of(const kz_layout *layout, int a, kz_positioning positioning) {
    const kz_allocation *allocation = &layout->allocations[a];
    return kz_extent_of(positioning, allocation->bytes, kz_type_size(allocation->type));
}

static kz_extent workspace_extent(kz_positioning positioning, int64_t bytes) {
    return kz_extent_of((kz_positioning){positioning.placement}, bytes, WORKSPACE_ALIGNMENT);
}

static int64_t view_position(const kz_layout *layout, const kz_view *view,
                             kz_positioning positioning) {
    return extent_of(layout, view->allocation, positioning).front +
           view->start * kz_type_size(view->type);
}

kz_buffers kz_stand_in_buffers(const kz_layout *layout, kz_positioning positioning) {
    kz_buffers buffers = {.layout = layout};
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        int64_t address =
            (((int64_t)view->allocation + 1) << 56) + view_position(layout, view, positioning);
        buffers.data[v] = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
    }
    return buffers;
}

int64_t kz_guarded_bytes(const kz_layout *layout, kz_positioning positioning,
                         int64_t workspace_bytes) {
    int64_t bytes = kz_extent_bytes(workspace_extent(positioning, workspace_bytes));
    for (int a = 0; a < layout->allocation_count; a++)
        bytes += kz_extent_bytes(extent_of(layout, a, positioning));
    return bytes;
}

/* One smaller than the block was made for moves up to the fence, if that is at the end. */
static void place_workspace(kz_guarded *guarded, int64_t bytes) {
    kz_extent extent = workspace_extent(guarded->positioning, bytes);
    int64_t slack = guarded->workspace_block_bytes - kz_extent_bytes(extent);
    guarded->workspace_bytes = bytes;
    guarded->workspace = guarded->workspace_block + extent.front +
                         (guarded->positioning.placement == KZ_FENCED_END ? slack : 0);
}

kz_status kz_open_guarded(kz_guarded *guarded, kz_device *device, const kz_layout *layout,
                          kz_positioning positioning, int64_t workspace_bytes) {
    *guarded = (kz_guarded){
        .device = device, .layout = layout, .positioning = positioning, .live = {layout}};
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        char **block = &guarded->blocks[view->allocation];
        if (!view->shares)
            KZ_TRY(
                kz_allocate_block(device, positioning.placement,
                                  kz_extent_bytes(extent_of(layout, view->allocation, positioning)),
                                  kz_format("`%s`", view->name), block));
        guarded->live.data[v] = *block + view_position(layout, view, positioning);
    }
    guarded->workspace_block_bytes =
        kz_extent_bytes(workspace_extent(positioning, workspace_bytes));
    KZ_TRY(kz_allocate_block(device, positioning.placement, guarded->workspace_block_bytes,
                             kz_format("the workspace"), &guarded->workspace_block));
    place_workspace(guarded, workspace_bytes);

    int64_t input_bytes = kz_dense_bytes(layout, KZ_IN);
    KZ_TRY(kz_host_allocate(input_bytes, &guarded->input_block));
    guarded->inputs = guarded->pristine = kz_dense_buffers(layout, KZ_IN, guarded->input_block);
    if (device->upload) {
        KZ_TRY(device->allocate(device, input_bytes, &guarded->pristine_block));
        guarded->pristine = kz_dense_buffers(layout, KZ_IN, guarded->pristine_block);
    }
    return KZ_OK;
}

void kz_close_guarded(kz_guarded *guarded) {
    if (!guarded->device)
        return;
    for (int a = 0; a < guarded->layout->allocation_count; a++)
        kz_release_block(guarded->device, guarded->positioning.placement, guarded->blocks[a]);
    kz_release_block(guarded->device, guarded->positioning.placement, guarded->workspace_block);
    guarded->device->release(guarded->device, guarded->pristine_block);
    guarded->device->release(guarded->device, guarded->point_block);
    free(guarded->input_block);
    guarded->device = NULL;
}

kz_status kz_load_inputs(kz_guarded *guarded) {
    kz_device *device = guarded->device;
    return device->upload ? device->upload(device, guarded->pristine_block, guarded->input_block,
                                           kz_dense_bytes(guarded->layout, KZ_IN))
                          : KZ_OK;
}

kz_status kz_digest_inputs(kz_guarded *guarded, uint64_t *digest) {
    kz_region regions[KZ_MAX_VIEWS];
    int count = 0;
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access & KZ_IN)
            regions[count++] = kz_dense_region(&guarded->pristine, v);
    return guarded->device->digest(guarded->device, regions, count, digest);
}

kz_region kz_live_region(const kz_guarded *guarded, int v) {
    const kz_view *view = &guarded->layout->views[v];
    int64_t size = kz_type_size(view->type);
    return (kz_region){guarded->live.data[v], view->columns * size, view->rows,
                       view->row_stride * size};
}

kz_region kz_dense_region(const kz_buffers *dense, int v) {
    const kz_view *view = &dense->layout->views[v];
    int64_t width = view->columns * kz_type_size(view->type);
    return (kz_region){dense->data[v], width, view->rows, width};
}

/* An allocation, or the workspace, with the guards on either side. */
typedef struct {
    kz_region front, body, back;
    bool padded;
    uint8_t guard;
} zones;

static zones zones_of(const kz_guarded *guarded, int a) {
    const kz_layout *layout = guarded->layout;
    kz_extent extent = a == WORKSPACE
                           ? workspace_extent(guarded->positioning, guarded->workspace_bytes)
                           : extent_of(layout, a, guarded->positioning);
    char *body = a == WORKSPACE ? guarded->workspace : guarded->blocks[a] + extent.front;
    bool padded = a != WORKSPACE && layout->allocations[a].covered < layout->allocations[a].bytes;
    return (zones){kz_span(body - extent.front, extent.front), kz_span(body, extent.body),
                   kz_span(body + extent.body, extent.back), padded,
                   guard_byte(guarded->pattern, a)};
}

static bool is_bare(const kz_guarded *guarded) {
    return guarded->positioning.placement == KZ_BARE;
}

static kz_status paint_guards(kz_device *device, zones z) {
    KZ_TRY(device->fill(device, z.front, z.guard));
    KZ_TRY(device->fill(device, z.back, z.guard));
    return z.padded ? device->fill(device, z.body, z.guard) : KZ_OK;
}

kz_status kz_poison_guarded(kz_guarded *guarded, int64_t workspace_bytes) {
    kz_device *device = guarded->device;
    if (is_bare(guarded))
        return KZ_OK;
    for (int v = 0; v < guarded->layout->view_count; v++) {
        const kz_view *view = &guarded->layout->views[v];
        if (view->access == KZ_OUT && view->initial < 0)
            KZ_TRY(device->fill(device, kz_live_region(guarded, v),
                                kz_poison(view->optional ? 0 : guarded->pattern)));
    }
    return device->fill(device, kz_span(guarded->workspace, workspace_bytes),
                        kz_poison(guarded->pattern));
}

kz_status kz_reset_guarded(kz_guarded *guarded, int pattern, int64_t workspace_bytes) {
    kz_device *device = guarded->device;
    guarded->pattern = pattern;
    place_workspace(guarded, workspace_bytes);
    for (int a = 0; a < guarded->layout->allocation_count && !is_bare(guarded); a++)
        KZ_TRY(paint_guards(device, zones_of(guarded, a)));
    if (!is_bare(guarded))
        KZ_TRY(paint_guards(device, zones_of(guarded, WORKSPACE)));
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access & KZ_IN)
            KZ_TRY(device->copy(device, kz_live_region(guarded, v),
                                kz_dense_region(&guarded->pristine, v)));
    return KZ_OK;
}

_Static_assert(2 * (WORKSPACE + 1) <= KZ_MOST_PAIRS, "all guards are compared at once");

static bool is_output(const kz_view *view) {
    return view->access & KZ_OUT;
}

static bool is_only_read(const kz_view *view) {
    return view->access == KZ_IN && !view->overwritten;
}

/* Gives the first chosen view that differs from its copy in `dense`, or -1. */
static kz_status compare_views(kz_guarded *guarded, bool (*is_chosen)(const kz_view *),
                               const kz_buffers *dense, int *view, kz_difference *difference) {
    kz_region_pair pairs[KZ_MAX_VIEWS];
    int views[KZ_MAX_VIEWS], count = 0;
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (is_chosen(&guarded->layout->views[v])) {
            views[count] = v;
            pairs[count++] =
                (kz_region_pair){kz_live_region(guarded, v), kz_dense_region(dense, v)};
        }
    KZ_TRY(guarded->device->compare(guarded->device, pairs, count));
    *view = -1;
    for (int i = 0; i < count && *view < 0; i++) {
        *difference = pairs[i].found;
        *view = difference->count ? views[i] : -1;
    }
    return KZ_OK;
}

static kz_status inspect_inputs(kz_guarded *guarded) {
    int v;
    kz_difference changed;
    KZ_TRY(compare_views(guarded, is_only_read, &guarded->pristine, &v, &changed));
    if (v < 0)
        return KZ_OK;
    const kz_view *view = &guarded->layout->views[v];
    return kz_fail(KZ_FAILED, "modified its input `%s`: %" PRId64 " byte%s, from %s", view->name,
                   changed.count, kz_plural(changed.count),
                   kz_element_name(view, changed.first / kz_type_size(view->type)).text);
}

/* `owner` is NULL for the workspace. */
static kz_status judge_guards(const kz_view *owner, const kz_region_pair *front,
                              const kz_region_pair *back) {
    kz_difference before = front->found, after = back->found;
    if (!before.count && !after.count)
        return KZ_OK;
    kz_word name = owner ? kz_format("`%s`", owner->name) : kz_format("the workspace");
    if (after.count)
        return kz_fail(KZ_FAILED,
                       "wrote past the end of %s: %" PRId64
                       " byte%s of its guard zone, from byte %" PRId64,
                       name.text, after.count, kz_plural(after.count), after.first);
    return kz_fail(KZ_FAILED,
                   "wrote before the start of %s: %" PRId64
                   " byte%s of its guard zone, from byte -%" PRId64,
                   name.text, before.count, kz_plural(before.count), front->a.width - before.first);
}

static kz_status inspect_guards(kz_guarded *guarded) {
    const kz_layout *layout = guarded->layout;
    const kz_view *owners[WORKSPACE + 1];
    kz_region_pair guards[2 * (WORKSPACE + 1)];
    int count = 0;
    for (int v = 0; v <= layout->view_count; v++) {
        const kz_view *owner = v < layout->view_count ? &layout->views[v] : NULL;
        if (owner && owner->shares)
            continue;
        zones z = zones_of(guarded, owner ? owner->allocation : WORKSPACE);
        owners[count / 2] = owner;
        guards[count++] = (kz_region_pair){z.front, .byte = z.guard};
        guards[count++] = (kz_region_pair){z.back, .byte = z.guard};
    }
    KZ_TRY(guarded->device->compare(guarded->device, guards, count));
    for (int i = 0; i < count; i += 2)
        KZ_TRY(judge_guards(owners[i / 2], &guards[i], &guards[i + 1]));
    return KZ_OK;
}

/* With its views painted over as well, a whole allocation must be the guard's byte. */
static kz_status inspect_padding(kz_guarded *guarded, const kz_view *owner) {
    kz_device *device = guarded->device;
    zones z = zones_of(guarded, owner->allocation);
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].allocation == owner->allocation)
            KZ_TRY(device->fill(device, kz_live_region(guarded, v), z.guard));
    kz_region_pair body = {z.body, .byte = z.guard};
    KZ_TRY(device->compare(device, &body, 1));
    kz_difference changed = body.found;
    if (changed.count == 0)
        return KZ_OK;
    int64_t element = changed.first / kz_type_size(owner->type);
    int64_t stride = kz_max(owner->row_stride, 1);
    return kz_fail(
        KZ_FAILED,
        "wrote into the padding of `%s`: %" PRId64 " byte%s, from row %" PRId64 ", column %" PRId64,
        owner->name, changed.count, kz_plural(changed.count), element / stride, element % stride);
}

kz_status kz_inspect_guarded(kz_guarded *guarded) {
    KZ_TRY(inspect_inputs(guarded));
    if (is_bare(guarded))
        return KZ_OK;
    KZ_TRY(inspect_guards(guarded));
    for (int v = 0; v < guarded->layout->view_count; v++) {
        const kz_view *view = &guarded->layout->views[v];
        if (!view->shares && zones_of(guarded, view->allocation).padded)
            KZ_TRY(inspect_padding(guarded, view));
    }
    return KZ_OK;
}

kz_status kz_gather_outputs(kz_guarded *guarded, const kz_buffers *dense) {
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access & KZ_OUT)
            KZ_TRY(guarded->device->copy(guarded->device, kz_dense_region(dense, v),
                                         kz_live_region(guarded, v)));
    return KZ_OK;
}

kz_status kz_compare_outputs(kz_guarded *guarded, const kz_buffers *dense, int *view,
                             kz_difference *difference) {
    return compare_views(guarded, is_output, dense, view, difference);
}
