#include "verify/envelope.h"

#include "cases/elements.h"
#include "support/host.h"

#include <math.h>
#include <stdlib.h>

/* Two orders of one short sum, each rounded at the end, differ by this much. */
enum { ROUNDING_UNITS = 2 };

static uint64_t rank_of(kz_type type, kz_element element) {
    return kz_rank(element.bits, (int)kz_type_size(type));
}

static kz_element element_of_rank(kz_type type, uint64_t rank) {
    uint64_t sign = UINT64_C(1) << (8 * kz_type_size(type) - 1);
    return (kz_element){rank & sign ? rank ^ sign : ~rank & (sign - 1 + sign)};
}

/* Moves one end outwards from the launch's value: to `limit`, or to the end of the reach if that is
 * nearer. Rounding to the type may overshoot by one unit. Whatever lies between two values that
 * pass does so too. */
static void push_end(kz_type type, void *ends, int64_t element, double limit, uint64_t reach,
                     int direction, const kz_bounded *expected) {
    uint64_t from = rank_of(type, kz_element_at(type, ends, element));
    uint64_t to = rank_of(type, kz_narrow(type, limit));
    if (direction > 0 ? to <= from : to >= from)
        return;
    uint64_t distance = direction > 0 ? to - from : from - to;
    distance = distance < reach ? distance : reach;
    for (int attempt = 0; attempt < 2 && distance > 0; attempt++, distance--) {
        kz_element end = element_of_rank(type, direction > 0 ? from + distance : from - distance);
        double value = kz_element_value(type, end);
        if (isfinite(value) && (!expected || kz_element_ratio(type, *expected, value) <= 1)) {
            kz_set_element(type, ends, element, end);
            return;
        }
    }
}

/* With no bound to go by, an element keeps its sign. */
static void widen_element(kz_envelope *envelope, int v, int64_t element,
                          const kz_bounded *expected) {
    kz_type type = envelope->low.layout->views[v].type;
    double value = kz_element_value(type, kz_element_at(type, envelope->low.data[v], element));
    double least = value < 0 ? -INFINITY : 0, most = value > 0 ? INFINITY : -0.0;
    if (expected) {
        least = expected->want - kz_bound(type, *expected);
        most = expected->want + kz_bound(type, *expected);
    }
    /* A value that passed as an overflow says nothing of those beside it. */
    const kz_type_info *info = kz_type_info_of(type);
    bool is_saturated = info->overflows_to & KZ_LARGEST && fabs(value) == info->largest;
    if (!isfinite(value) || is_saturated || isnan(least) || isnan(most))
        return;
    /* Two units of an 8-bit float are up to half of its value: too far to take on trust. */
    if (info->size == 1 && envelope->reach == ROUNDING_UNITS)
        return;
    push_end(type, envelope->low.data[v], element, least, envelope->reach, -1, expected);
    push_end(type, envelope->high.data[v], element, most, envelope->reach, 1, expected);
}

static void point_into_block(kz_envelope *envelope, const kz_layout *layout) {
    envelope->low = kz_dense_buffers(layout, KZ_OUT, envelope->block);
    envelope->high =
        kz_dense_buffers(layout, KZ_OUT, envelope->block + kz_dense_bytes(layout, KZ_OUT));
}

kz_status kz_begin_envelope(kz_envelope *envelope, const kz_op *op, const kz_buffers *outputs) {
    const kz_layout *layout = outputs->layout;
    int64_t bytes = 2 * kz_dense_bytes(layout, KZ_OUT);
    *envelope = (kz_envelope){.reach = kz_adapter_of(op).properties ? ROUNDING_UNITS : UINT64_MAX};
    if (bytes > kz_host_free_bytes() / 2)
        return kz_case_out_of_memory();
    KZ_TRY(kz_host_allocate(bytes, (void **)&envelope->block));
    point_into_block(envelope, layout);
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if (!(view->access & KZ_OUT))
            continue;
        kz_host_copy(envelope->low.data[v], outputs->data[v], kz_view_bytes(view));
        kz_host_copy(envelope->high.data[v], outputs->data[v], kz_view_bytes(view));
        if (view->check != KZ_PROPERTY || !kz_is_float(view->type))
            continue;
#pragma omp parallel for schedule(static) if (view->count > KZ_CHUNK)
        for (int64_t i = 0; i < view->count; i++)
            widen_element(envelope, v, i, NULL);
    }
    return KZ_OK;
}

void kz_widen_envelope(kz_envelope *envelope, int v, const kz_chunk *chunk) {
    if (chunk->view->check != KZ_BOUNDED || !kz_is_float(chunk->view->type))
        return;
    for (int64_t i = 0; i < chunk->count; i++)
        widen_element(envelope, v, chunk->first + i, (const kz_bounded *)chunk->want + i);
}

kz_status kz_place_envelope(kz_envelope *envelope, kz_device *device) {
    if (!device->upload)
        return KZ_OK;
    const kz_layout *layout = envelope->low.layout;
    int64_t bytes = 2 * kz_dense_bytes(layout, KZ_OUT);
    char *on_host = envelope->block;
    envelope->block = NULL;
    /* A variant in Python may still need memory of its own. */
    kz_status status = bytes > device->free_bytes(device) / 2
                           ? KZ_NO_MEMORY
                           : device->allocate(device, bytes, (void **)&envelope->block);
    if (status == KZ_OK)
        status = device->upload(device, envelope->block, on_host, bytes);
    free(on_host);
    if (status == KZ_OK)
        point_into_block(envelope, layout);
    else
        kz_drop_envelope(envelope, device);
    return status == KZ_NO_MEMORY ? KZ_OK : status;
}

kz_status kz_is_enveloped(const kz_envelope *envelope, kz_guarded *guarded, bool *within) {
    kz_ranged_region ranged[KZ_MAX_VIEWS];
    int count = 0;
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access & KZ_OUT)
            ranged[count++] = (kz_ranged_region){kz_live_region(guarded, v), envelope->low.data[v],
                                                 envelope->high.data[v],
                                                 (int)kz_type_size(guarded->layout->views[v].type)};
    int64_t outside;
    KZ_TRY(guarded->device->count_outside(guarded->device, ranged, count, &outside));
    *within = outside == 0;
    return KZ_OK;
}

void kz_drop_envelope(kz_envelope *envelope, kz_device *device) {
    if (!device)
        free(envelope->block);
    else if (envelope->block)
        device->release(device, envelope->block);
    *envelope = (kz_envelope){0};
}
