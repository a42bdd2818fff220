/* Transposes a band of rows at a time, so that its packed rows stay in the cache. */
#include "../tree.h"

#include <string.h>

enum { BAND = 64, PARALLEL_FROM = 1 << 16 };

static kz_status run(const kz_tree_pack_args *args, const kz_context *context) {
    int64_t rows = args->rows, columns = args->columns, stride = kz_tree_row_stride(columns);
#pragma omp parallel for if (rows * stride >= PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += BAND) {
        int64_t count = kz_min(BAND, rows - first);
        uint8_t *band = args->packed + first * stride;
        memset(band, 0, (size_t)(count * stride));
        for (int64_t column = 0; column < columns; column++) {
            const uint8_t *bins = args->bins + column * rows + first;
            for (int64_t i = 0; i < count; i++)
                band[i * stride + column] = bins[i];
        }
    }
    return KZ_OK;
}

KZ_VARIANT(tree_pack, cpu, .role = KZ_CPU, .idea = "bands of rows that fit the cache", .run = run,
           .deterministic = true);
