/* The parts of a case's buffers that a launch writes. Between samples only these are restored and
 * hashed, so that a small change to a large ring stays cheap to time. */
#include "verify/stage.h"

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

void kz_note_changes(kz_stage *stage, const kz_buffers *outputs) {
    for (int v = 0; v < stage->layout->view_count; v++) {
        const kz_view *view = &stage->layout->views[v];
        if (view->initial < 0)
            continue;
        int64_t bytes = kz_view_bytes(view);
        int64_t share = kz_divide_up(bytes, (int64_t)KZ_SLICES * SLICE_ALIGNMENT) * SLICE_ALIGNMENT;
#pragma omp parallel for schedule(static) if (share > PARALLEL_FROM)
        for (int s = 0; s < KZ_SLICES; s++) {
            kz_interval *known = &stage->changed[v][s];
            kz_interval seen = {s * share, kz_min((s + 1) * share, bytes)};
            /* Of any other output, the next launch may rightly change what this one did not. */
            if (view->check == KZ_EXACT)
                seen = trim_unchanged(stage->inputs.data[view->initial], outputs->data[v], seen);
            if (seen.begin >= seen.end)
                continue;
            known->begin = known->end ? kz_min(known->begin, seen.begin) : seen.begin;
            known->end = kz_max(known->end, seen.end);
        }
    }
}

/* The same stretch of a view, on the stage and in the pristine input that it overwrites. Where the
 * view has gaps, it widens to whole rows. */
typedef struct {
    kz_region live, pristine;
} stretch;

static stretch stretch_of(const kz_stage *stage, int v, kz_interval bytes) {
    stretch s = {kz_live_region(stage, v),
                 kz_dense_region(&stage->pristine, stage->layout->views[v].initial)};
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
static int changed_stretches(const kz_stage *stage, stretch stretches[MOST_STRETCHES]) {
    int count = 0;
    for (int v = 0; v < stage->layout->view_count; v++)
        for (int s = 0; s < KZ_SLICES; s++) {
            kz_interval run = stage->changed[v][s];
            if (run.end == 0)
                continue;
            while (s + 1 < KZ_SLICES && stage->changed[v][s + 1].begin == run.end)
                run.end = stage->changed[v][++s].end;
            stretches[count++] = stretch_of(stage, v, run);
        }
    return count;
}

kz_status kz_restore_changes(kz_stage *stage) {
    stretch stretches[MOST_STRETCHES];
    int count = changed_stretches(stage, stretches);
    for (int i = 0; i < count; i++)
        KZ_TRY(stage->device->copy(stage->device, stretches[i].live, stretches[i].pristine));
    return KZ_OK;
}

kz_status kz_inspect_unchanged(kz_stage *stage) {
    KZ_TRY(kz_restore_changes(stage));
    for (int v = 0; v < stage->layout->view_count; v++) {
        const kz_view *view = &stage->layout->views[v];
        if (view->initial < 0 || view->check != KZ_EXACT)
            continue;
        kz_region_pair pair = {kz_live_region(stage, v),
                               kz_dense_region(&stage->pristine, view->initial)};
        KZ_TRY(stage->device->compare(stage->device, &pair, 1));
        if (pair.found.count)
            return kz_fail(KZ_FAILED, "changed %s, which it must leave as it is",
                           kz_element_name(view, pair.found.first / kz_type_size(view->type)).text);
    }
    return KZ_OK;
}

kz_status kz_digest_outputs(kz_stage *stage, uint64_t *digest) {
    stretch stretches[MOST_STRETCHES];
    kz_region regions[MOST_STRETCHES]; /* a view is in slices or whole, never both */
    int count = changed_stretches(stage, stretches);
    for (int i = 0; i < count; i++)
        regions[i] = stretches[i].live;
    for (int v = 0; v < stage->layout->view_count; v++)
        if (stage->layout->views[v].access == KZ_OUT && stage->layout->views[v].initial < 0)
            regions[count++] = kz_live_region(stage, v);
    return stage->device->digest(stage->device, regions, count, digest);
}
