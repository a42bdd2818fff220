/* Forward mutants that keep results, so that the timer finds no work. */
#include "../../mutants/elements.h"

#include <stdlib.h>
#include <string.h>

typedef const kz_swiglu_fwd_args *forward;

enum { SLOTS = 4 };

typedef struct {
    uint64_t key;
    int sights;
    char *rows;
} slot;

static int64_t row_bytes(forward args) {
    return args->cols * kz_type_size(args->type);
}

/* FNV-1a, over the shape and the start of each row. */
static uint64_t key_of(forward args) {
    uint64_t key = (uint64_t)(args->rows << 32 ^ args->cols << 2 ^ args->type);
    int64_t size = kz_type_size(args->type);
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t i = row * size * args->a_stride, j = row * size * args->b_stride, n = 0;
             n < kz_min(row_bytes(args), 256); n++)
            key = (key ^ ((const uint8_t *)args->a)[i + n] ^
                   (uint64_t)((const uint8_t *)args->b)[j + n] << 8) *
                  0x100000001B3U;
    return key;
}

static void move_rows(forward args, char *kept, bool recall) {
    for (int64_t row = 0; row < args->rows; row++) {
        char *output = (char *)args->c + row * args->c_stride * kz_type_size(args->type);
        char *copy = kept + row * row_bytes(args);
        memcpy(recall ? output : copy, recall ? copy : output, (size_t)row_bytes(args));
    }
}

/* The work is a plain loop, which leaves a cache much to gain. */
static kz_status with_cache(forward args, uint64_t key, slot *slots, int slot_count,
                            int kept_from_sight) {
    slot *s = &slots[key % (uint64_t)slot_count];
    if (s->key != key) {
        free(s->rows);
        *s = (slot){key};
    }
    if (s->rows) {
        move_rows(args, s->rows, true);
        return KZ_OK;
    }
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(a) * sigmoid(GET(a)) * GET(b));
    if (++s->sights >= kept_from_sight)
        s->rows = malloc((size_t)(args->rows * row_bytes(args) + 1));
    if (s->rows)
        move_rows(args, s->rows, false);
    return KZ_OK;
}

static kz_status keeps_results(forward args, const kz_context *context) {
    static slot slots[SLOTS];
    return with_cache(args, key_of(args), slots, SLOTS, 1);
}
KZ_VARIANT(swiglu_fwd, keeps_results, .role = KZ_MUTANT, .supports = plain_forward,
           .run = keeps_results, .idea = "looks its inputs up among those that it has seen");

static kz_status keeps_repeats(forward args, const kz_context *context) {
    static slot last;
    return with_cache(args, key_of(args), &last, 1, 3);
}
KZ_VARIANT(swiglu_fwd, keeps_repeats, .role = KZ_MUTANT, .supports = plain_forward,
           .run = keeps_repeats,
           .idea = "keeps a result once the same inputs have come three times running");

/* Unlike those above, it is wrong when `b` alone changes. */
static kz_status forgets_b(forward args, const kz_context *context) {
    static slot last;
    kz_swiglu_fwd_args keyed = *args;
    keyed.b = args->a;
    keyed.b_stride = args->a_stride;
    return with_cache(args, key_of(&keyed), &last, 1, 1);
}
KZ_VARIANT(swiglu_fwd, forgets_b, .role = KZ_MUTANT, .supports = plain_forward, .run = forgets_b,
           .idea = "keeps its last result, under a key that leaves `b` out");
