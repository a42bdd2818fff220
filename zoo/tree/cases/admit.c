/* The checks that keep the tree kernels inside their buffers, whoever made the inputs. */
#include "../cases.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PARALLEL_FROM = 1 << 16 };

kz_status kz_tree_admit_bins(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order) {
    const kz_view *view = kz_view_of(inputs, "bins");
    const uint8_t *bins = kz_data(inputs, "bins");
    int64_t bin_count = kz_integer(c, "bin_count"), width = view->columns, first = view->count;
    int64_t used = order == KZ_TREE_BY_ROW ? kz_integer(c, "columns") : width;
    int64_t skipped = bin_count == KZ_TREE_MAX_BINS ? used : 0; /* every byte is a bin */
#pragma omp parallel for reduction(min : first) if (view->count >= PARALLEL_FROM)
    for (int64_t line = 0; line < view->rows; line++)
        for (int64_t i = skipped; i < width; i++)
            if (bins[line * width + i] >= (i < used ? bin_count : 1)) {
                first = kz_min(first, line * width + i);
                break;
            }
    if (first == view->count)
        return KZ_OK;
    if (first % width >= used)
        return kz_fail(KZ_BAD_INPUT, "bins[%" PRId64 ", %" PRId64 "] is %d, but padding must be 0",
                       first / width, first % width, bins[first]);
    return kz_fail(KZ_BAD_INPUT, "bins[%" PRId64 ", %" PRId64 "] is %d, but bin_count is %" PRId64,
                   first / width, first % width, bins[first], bin_count);
}

kz_status kz_tree_admit_ids(const kz_buffers *inputs, const char *name, int64_t limit,
                            const char *things) {
    const kz_view *view = kz_view_of(inputs, name);
    const uint32_t *ids = kz_data(inputs, name);
    uint32_t highest = 0;
#pragma omp parallel for reduction(max : highest) if (view->count >= PARALLEL_FROM)
    for (int64_t i = 0; i < view->count; i++)
        highest = ids[i] > highest ? ids[i] : highest;
    for (int64_t i = 0; i < view->count && highest >= limit; i++) {
        if (ids[i] < limit)
            continue;
        if (view->shape.rank == 1)
            kz_set_message("%s[%" PRId64 "]", name, i);
        else
            kz_set_message("%s[%" PRId64 ", %" PRId64 "]", name, i / view->columns,
                           i % view->columns);
        return kz_fail(KZ_BAD_INPUT, "%s is %" PRIu32 ", but there are %" PRId64 " %s",
                       kz_message(), ids[i], limit, things);
    }
    return KZ_OK;
}

typedef struct {
    int64_t begin, end, node;
} stretch;

static int by_begin(const void *a, const void *b) {
    const stretch *first = a, *second = b;
    int64_t order =
        first->begin != second->begin ? first->begin - second->begin : first->node - second->node;
    return (order > 0) - (order < 0);
}

/* In sorted order, the first overlap is between neighbours. */
static kz_status admit_segments(const uint32_t *segments, int64_t nodes, int64_t rows,
                                stretch *sorted) {
    int64_t count = 0;
    for (int64_t node = 0; node < nodes; node++) {
        stretch s = {segments[2 * node], (int64_t)segments[2 * node] + segments[2 * node + 1],
                     node};
        if (s.end > rows)
            return kz_fail(KZ_BAD_INPUT,
                           "segments[%" PRId64 "] ends at %" PRId64 ", past the %" PRId64 " rows",
                           node, s.end, rows);
        if (s.end > s.begin)
            sorted[count++] = s;
    }
    qsort(sorted, (size_t)count, sizeof *sorted, by_begin);
    for (int64_t i = 1; i < count; i++)
        if (sorted[i].begin < sorted[i - 1].end)
            return kz_fail(KZ_BAD_INPUT,
                           "segments[%" PRId64 "] overlaps segments[%" PRId64
                           "] at position %" PRId64,
                           sorted[i].node, sorted[i - 1].node, sorted[i].begin);
    return KZ_OK;
}

kz_status kz_tree_admit_level(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    KZ_TRY(kz_tree_admit_ids(inputs, "partition", rows, "rows"));
    stretch *sorted = malloc((size_t)(nodes + 1) * sizeof *sorted);
    if (!sorted)
        return kz_case_out_of_memory();
    kz_status status = admit_segments(kz_data(inputs, "segments"), nodes, rows, sorted);
    free(sorted);
    return status;
}
