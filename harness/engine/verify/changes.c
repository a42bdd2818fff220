/* The parts of a case's buffers that a launch writes. Between samples only these are restored and
 * hashed, so that a small change to a large ring stays cheap to time. */
#include "verify/guarded.h"

#include <string.h>

enum { SLICE_ALIGNMENT = 256, PARALLEL_FROM = 64 << 10 };

/* Trims the pages that are equal from both ends of the interval. */
static kz_interval trim_unchanged(const char *before, const char *after, kz_interval slice) {
    const int64_t page = 4096;
    while (slice.begin < slice.end) {
        int64_t size = kz_min(page, slice.end - slice.begin);
        if (memcmp(before + slice.begin, after + slice.begin, (size_t)size) == 0)
            slice.begin += size;
        else if (memcmp(before + slice.end - size, after + slice.end - size, (size_t)size) == 0)
            slice.end -= size;
        else
            break;
    }
    return slice;
}

void kz_note_changes(kz_guarded *guarded, const kz_buffers *outputs) {
    for (int v = 0; v < guarded->layout->view_count; v++) {
        const kz_view *view = &guarded->layout->views[v];
        if (view->initial < 0)
            continue;
        int64_t bytes = kz_view_bytes(view);
        int64_t share = kz_divide_up(bytes, (int64_t)KZ_SLICES * SLICE_ALIGNMENT) * SLICE_ALIGNMENT;
#pragma omp parallel for schedule(static) if (share > PARALLEL_FROM)
        for (int s = 0; s < KZ_SLICES; s++) {
            kz_interval *known = &guarded->changed[v][s];
            kz_interval seen = {s * share, kz_min((s + 1) * share, bytes)};
            /* Of any other output, the next launch may rightly change what this one did not. */
            if (view->check == KZ_EXACT)
                seen = trim_unchanged(guarded->inputs.data[view->initial], outputs->data[v], seen);
            if (seen.begin >= seen.end)
                continue;
            known->begin = known->end ? kz_min(known->begin, seen.begin) : seen.begin;
            known->end = kz_max(known->end, seen.end);
        }
    }
}

/* The same stretch of a view, on the buffers and in the pristine input that it overwrites. Where
 * the view has gaps, it widens to whole rows. */
typedef struct {
    kz_region live, pristine;
} stretch;

static stretch stretch_of(const kz_guarded *guarded, int v, kz_interval bytes) {
    stretch s = {kz_live_region(guarded, v),
                 kz_dense_region(&guarded->pristine, guarded->layout->views[v].initial)};
    if (s.live.pitch == s.live.width)
        return (stretch){kz_span(s.live.start + bytes.begin, bytes.end - bytes.begin),
                         kz_span(s.pristine.start + bytes.begin, bytes.end - bytes.begin)};
    int64_t first = bytes.begin / s.live.width;
    s.live.height = s.pristine.height = kz_divide_up(bytes.end, s.live.width) - first;
    s.live.start += first * s.live.pitch;
    s.pristine.start += first * s.pristine.pitch;
    return s;
}

enum { MOST_STRETCHES = KZ_MAX_VIEWS * KZ_SLICES };

/* Joins the slices that touch, and gives the number of stretches. */
static int changed_stretches(const kz_guarded *guarded, stretch stretches[MOST_STRETCHES]) {
    int count = 0;
    for (int v = 0; v < guarded->layout->view_count; v++)
        for (int s = 0; s < KZ_SLICES; s++) {
            kz_interval run = guarded->changed[v][s];
            if (run.end == 0)
                continue;
            while (s + 1 < KZ_SLICES && guarded->changed[v][s + 1].begin == run.end)
                run.end = guarded->changed[v][++s].end;
            stretches[count++] = stretch_of(guarded, v, run);
        }
    return count;
}

kz_status kz_restore_changes(kz_guarded *guarded) {
    stretch stretches[MOST_STRETCHES];
    int count = changed_stretches(guarded, stretches);
    for (int i = 0; i < count; i++)
        KZ_TRY(guarded->device->copy(guarded->device, stretches[i].live, stretches[i].pristine));
    return KZ_OK;
}

kz_status kz_inspect_unchanged(kz_guarded *guarded) {
    KZ_TRY(kz_restore_changes(guarded));
    for (int v = 0; v < guarded->layout->view_count; v++) {
        const kz_view *view = &guarded->layout->views[v];
        if (view->initial < 0 || view->check != KZ_EXACT)
            continue;
        kz_region_pair pair = {kz_live_region(guarded, v),
                               kz_dense_region(&guarded->pristine, view->initial)};
        KZ_TRY(guarded->device->compare(guarded->device, &pair, 1));
        if (pair.found.count)
            return kz_fail(KZ_FAILED, "changed %s, which it must leave as it is",
                           kz_element_name(view, pair.found.first / kz_type_size(view->type)).text);
    }
    return KZ_OK;
}

/* A view is in slices or whole, never both. */
static int written_regions(const kz_guarded *guarded, kz_region regions[MOST_STRETCHES]) {
    stretch stretches[MOST_STRETCHES];
    int count = changed_stretches(guarded, stretches);
    for (int i = 0; i < count; i++)
        regions[i] = stretches[i].live;
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access == KZ_OUT && guarded->layout->views[v].initial < 0)
            regions[count++] = kz_live_region(guarded, v);
    return count;
}

kz_status kz_digest_outputs(kz_guarded *guarded, uint64_t *digest) {
    kz_region regions[MOST_STRETCHES];
    int count = written_regions(guarded, regions);
    return guarded->device->digest(guarded->device, regions, count, digest);
}

enum { POINTS = 64, POINT_BYTES = 8 };

/* Each point ends one of equal shares of the region: of its bytes, or if it has gaps, of its rows.
 */
static kz_region points_of(kz_region region) {
    kz_region same = region;
    kz_flatten_regions(&region, &same);
    int64_t width = kz_min(region.width, POINT_BYTES);
    int64_t step = region.height > 1 ? region.pitch : width;
    int64_t steps = region.height > 1 ? region.height : region.width / kz_max(width, 1);
    int64_t count = kz_min(steps, POINTS), pitch = steps / kz_max(count, 1) * step;
    char *last = region.start + (region.height - 1) * region.pitch + region.width - width;
    return count > 0 && region.height > 0
               ? (kz_region){last - (count - 1) * pitch, width, count, pitch}
               : kz_span(region.start, 0);
}

static int point_pairs(const kz_guarded *guarded, kz_region_pair pairs[KZ_MOST_PAIRS]) {
    kz_region regions[MOST_STRETCHES];
    int count = (int)kz_min(written_regions(guarded, regions), KZ_MOST_PAIRS);
    for (int i = 0; i < count; i++) {
        kz_region points = points_of(regions[i]);
        char *kept = (char *)guarded->point_block + (int64_t)i * POINTS * POINT_BYTES;
        pairs[i] = (kz_region_pair){points, {kept, points.width, points.height, points.width}};
    }
    return count;
}

kz_status kz_allocate_points(kz_guarded *guarded) {
    return guarded->device->allocate(guarded->device, (int64_t)KZ_MOST_PAIRS * POINTS * POINT_BYTES,
                                     &guarded->point_block);
}

kz_status kz_copy_points(kz_guarded *guarded) {
    kz_region_pair pairs[KZ_MOST_PAIRS];
    for (int i = 0, count = point_pairs(guarded, pairs); i < count; i++)
        KZ_TRY(guarded->device->copy(guarded->device, pairs[i].b, pairs[i].a));
    guarded->points_copied = true;
    return KZ_OK;
}

kz_status kz_check_late_writes(kz_guarded *guarded) {
    kz_region_pair pairs[KZ_MOST_PAIRS];
    int count = guarded->points_copied ? point_pairs(guarded, pairs) : 0;
    guarded->points_copied = false;
    KZ_TRY(guarded->device->compare(guarded->device, pairs, count));
    for (int i = 0; i < count; i++)
        if (pairs[i].found.count)
            return kz_fail(KZ_FAILED,
                           "its outputs were still changing after the clock had stopped");
    return KZ_OK;
}
