/* Random inputs. Word i of a named stream is word i % 4 of Philox at the counter
 * (i / 4, the name's hash), keyed by the seed. Changing that raises KZ_GENERATOR_VERSION. */
#include "cases/case.h"

#include <kzoo/float16.h>
#include <philox.h>

enum { BLOCKS = 256, BATCH = 4 * BLOCKS, PARALLEL_FROM = 16 * BATCH };

/* FNV-1a. */
static uint64_t hash_name(const char *name) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001B3U;
    return hash;
}

KZ_WIDE_SIMD static void fill_blocks(uint64_t seed, uint64_t stream, uint64_t first, int count,
                                     uint32_t *words) {
    for (int i = 0; i < count; i++) {
        uint64_t position = first + (uint64_t)i;
        kz_philox_block block = kz_philox(seed, (uint32_t)position, (uint32_t)(position >> 32),
                                          (uint32_t)stream, (uint32_t)(stream >> 32));
        for (int j = 0; j < 4; j++)
            words[4 * i + j] = block.word[j];
    }
}

void kz_random_words(uint64_t seed, const char *name, int64_t first, int64_t count,
                     uint32_t *words) {
    uint64_t stream = hash_name(name);
    while (count > 0) {
        uint32_t batch[BATCH];
        int64_t skipped = first % 4, taken = kz_min(count, BATCH - skipped);
        fill_blocks(seed, stream, (uint64_t)(first / 4), (int)kz_divide_up(skipped + taken, 4),
                    batch);
        memcpy(words, batch + skipped, (size_t)taken * sizeof *words);
        words += taken;
        first += taken;
        count -= taken;
    }
}

extern inline float kz_bell(uint32_t bits);

static inline float within_f16(float value) {
    uint32_t bits = kz_float_bits(value), magnitude = bits & 0x7FFFFFFF;
    uint32_t largest = kz_float_bits(65504);
    int overflows = (magnitude > largest) & (magnitude < 0x7F800000);
    return kz_bits_float(kz_select_bits(overflows, (bits & 0x80000000) | largest, bits));
}

KZ_WIDE_SIMD static void store(kz_type type, const float *values, void *data, int64_t first,
                               int count) {
    if (type == KZ_F16)
        for (int i = 0; i < count; i++)
            ((uint16_t *)data)[first + i] = kz_to_f16(within_f16(values[i]));
    else if (type == KZ_BF16)
        for (int i = 0; i < count; i++)
            ((uint16_t *)data)[first + i] = kz_to_bf16(values[i]);
    else if (type == KZ_F64)
        for (int i = 0; i < count; i++)
            ((double *)data)[first + i] = values[i];
    else
        memcpy((float *)data + first, values, (size_t)count * sizeof *values);
}

static void fill(const kz_buffers *inputs, const char *name, uint64_t seed, float (*draw)(uint32_t),
                 kz_batch_draw *draw_batch) {
    const kz_view *view = kz_view_of(inputs, name);
    void *data = kz_data(inputs, name);
#pragma omp parallel for schedule(static) if (view->count >= PARALLEL_FROM)
    for (int64_t first = 0; first < view->count; first += BATCH) {
        uint32_t words[BATCH];
        float values[BATCH] = {0};
        int count = (int)kz_min(BATCH, view->count - first);
        kz_random_words(seed, name, first, count, words);
        if (draw_batch)
            draw_batch(words, count, values);
        for (int i = 0; draw && i < count; i++)
            values[i] = draw(words[i]);
        store(view->type, values, data, first, count);
    }
}

void kz_fill(const kz_buffers *inputs, const char *name, uint64_t seed, float (*draw)(uint32_t)) {
    fill(inputs, name, seed, draw, NULL);
}

void kz_fill_in_batches(const kz_buffers *inputs, const char *name, uint64_t seed,
                        kz_batch_draw *draw) {
    fill(inputs, name, seed, NULL, draw);
}

void kz_fill_bits(const kz_buffers *inputs, const char *name, uint64_t seed) {
    uint32_t words[BATCH];
    const int64_t piece = sizeof words, bytes = kz_view_bytes(kz_view_of(inputs, name));
    char *data = kz_data(inputs, name);
#pragma omp parallel for schedule(static) private(words) if (bytes >= PARALLEL_FROM)
    for (int64_t at = 0; at < bytes; at += piece) {
        int64_t size = kz_min(piece, bytes - at);
        kz_random_words(seed, name, at / 4, kz_divide_up(size, 4), words);
        memcpy(data + at, words, (size_t)size);
    }
}
