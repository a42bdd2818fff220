/* Random inputs. Word i of a named stream is word i % 4 of Philox at the counter
 * (i / 4, the name's hash), keyed by the seed. Changing that raises KZ_GENERATOR_VERSION. */
#include "cases/generate.h"

#include "cases/case.h"
#include "cases/elements.h"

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

KZ_WIDE_SIMD static void clamp_finite(float *values, int count, float limit) {
    uint32_t largest = kz_float_bits(limit);
    for (int i = 0; i < count; i++) {
        uint32_t bits = kz_float_bits(values[i]), magnitude = bits & 0x7FFFFFFF;
        int overflows = (magnitude > largest) & (magnitude < 0x7F800000);
        values[i] = kz_bits_float(kz_select_bits(overflows, (bits & 0x80000000) | largest, bits));
    }
}

/* A type with float32's exponents takes the draws as they are. */
static void keep_in_range(const kz_type_info *type, float *values, int count) {
    if (type->kind == KZ_FLOATING) {
        if (type->largest < 0x1p127)
            clamp_finite(values, count, (float)type->largest);
        return;
    }
    float most = floorf(nextafterf(ldexpf(1, type->digits), 0));
    for (int i = 0; i < count; i++)
        values[i] = isnan(values[i]) ? 0 : fminf(fmaxf(values[i], (float)type->least), most);
}

void kz_fill_view(const kz_view *view, void *data, uint64_t seed, kz_drawer *draw,
                  const void *closure) {
#pragma omp parallel for schedule(static) if (view->count >= PARALLEL_FROM)
    for (int64_t first = 0; first < view->count; first += BATCH) {
        uint32_t words[BATCH];
        float values[BATCH] = {0};
        int count = (int)kz_min(BATCH, view->count - first);
        kz_random_words(seed, view->name, first, count, words);
        draw(closure, words, count, values);
        keep_in_range(kz_type_info_of(view->type), values, count);
        kz_store_floats(view->type, values, data, first, count);
    }
}

static void draw_singly(const void *closure, const uint32_t *words, int count, float *values) {
    float (*const *draw)(uint32_t) = closure;
    for (int i = 0; i < count; i++)
        values[i] = (*draw)(words[i]);
}

static void draw_batch(const void *closure, const uint32_t *words, int count, float *values) {
    kz_batch_draw *const *draw = closure;
    (*draw)(words, count, values);
}

void kz_fill(const kz_buffers *inputs, const char *name, uint64_t seed, float (*draw)(uint32_t)) {
    kz_fill_view(kz_view_of(inputs, name), kz_data(inputs, name), seed, draw_singly, &draw);
}

void kz_fill_in_batches(const kz_buffers *inputs, const char *name, uint64_t seed,
                        kz_batch_draw *draw) {
    kz_fill_view(kz_view_of(inputs, name), kz_data(inputs, name), seed, draw_batch, &draw);
}

void kz_fill_bits(const kz_buffers *inputs, const char *name, uint64_t seed) {
    uint32_t words[BATCH];
    const kz_view *view = kz_view_of(inputs, name);
    const int64_t piece = sizeof words, bytes = kz_view_bytes(view);
    char *data = kz_data(inputs, name);
#pragma omp parallel for schedule(static) private(words) if (bytes >= PARALLEL_FROM)
    for (int64_t at = 0; at < bytes; at += piece) {
        int64_t size = kz_min(piece, bytes - at);
        kz_random_words(seed, name, at / 4, kz_divide_up(size, 4), words);
        for (int64_t i = 0; view->type == KZ_BOOL && i < kz_divide_up(size, 4); i++)
            words[i] &= 0x01010101;
        memcpy(data + at, words, (size_t)size);
    }
}
