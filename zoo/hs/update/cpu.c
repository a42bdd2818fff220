/* The update on the CPU: a thread takes a piece of a row through the whole batch, a word at a time.
 * Branches that depend on the trains limit it, and then the logarithm in each step's noise. */
#include "words.h"

enum {
    PIECE = 256,         /* cells, which stay in L1 for the whole batch */
    PARALLEL_FROM = 2048 /* fewer cell-samples take less time than waking the threads */
};

typedef struct {
    const kz_hs_update_args *args;
    hs_physics physics;
    hs_features features;
    int64_t row, first_column, count;
    hs_cell *cells;
    int64_t *written_key; /* of the last sample that changed each cell, or -1 */
    uint64_t entries[HS_ENTRIES];
    uint64_t inside[4][2]; /* transitions within words: by old state, to the x or the d line */
} piece;

KZ_WIDE_SIMD static void take_sample(piece *p, int64_t sample) {
    const kz_hs_update_args *args = p->args;
    int words = kz_hs_words(args->bl);
    const uint32_t *x = args->x_pulses + sample * words * args->x_size + p->first_column;
    const uint32_t *d = args->d_pulses + sample * words * args->d_size + p->row;
    uint32_t key = kz_hs_sample_key(args->seed, KZ_HS_FIRST_SAMPLE(args) + (uint64_t)sample);
    for (int64_t i = 0; i < p->count; i++) {
        hs_cell *cell = &p->cells[i];
        uint32_t opposite = (x[i] ^ d[0]) & 1, counter = key + cell->noise.key, slots = ~1U;
        for (int at = 0; at < words; at++, slots = ~0U) {
            uint32_t x_word = x[at * args->x_size + i], d_word = d[at * args->d_size];
            hs_word word = {.steps = x_word & d_word & slots};
            if (p->features.half_select) {
                word = hs_read_word(x_word, d_word, slots, opposite, &cell->state);
                uint64_t (*inside)[2] = p->inside + (opposite ? 2 : 0);
                p->entries[word.entry]++;
                inside[0][0] += word.from_x & 0xFFFF;
                inside[0][1] += word.from_x >> 16;
                inside[1][0] += word.from_d & 0xFFFF;
                inside[1][1] += word.from_d >> 16;
            }
            if (!(word.steps | word.decays))
                continue;
            hs_apply_word(cell, &p->physics, p->features, word.steps, word.decays, opposite,
                          counter);
            counter += (uint32_t)hs_popcount(word.steps) * KZ_HS_ORDINAL_STRIDE;
            p->written_key[i] = key;
        }
    }
}

static void store(const piece *p) {
    const kz_hs_update_args *args = p->args;
    for (int64_t i = 0, at = p->row * args->x_size + p->first_column; i < p->count; i++, at++) {
        args->w[at] = p->cells[i].w;
        if (args->half_select)
            args->state[at] = (uint8_t)p->cells[i].state;
        if (args->write_noise > 0 && p->written_key[i] >= 0)
            args->w_read[at] =
                hs_read_weight(&p->cells[i], &p->physics, (uint32_t)p->written_key[i]);
    }
    for (uint32_t t = 0; args->half_select && args->track && t < KZ_HS_TRANSITIONS; t++) {
        uint64_t inside = hs_keeps_signs(t) ? p->inside[t / 4][t % 2] : 0;
#pragma omp atomic
        args->counts[p->row * KZ_HS_TRANSITIONS + t] += p->entries[hs_entry_of(t)] + inside;
    }
}

static kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    int64_t per_row = kz_divide_up(args->x_size, PIECE), pieces = args->d_size * per_row;
    if (pieces == 0 || args->batch == 0)
        return KZ_OK;
    hs_physics physics = hs_physics_of(args);
    bool parallel = args->d_size * args->x_size >= PARALLEL_FROM / args->batch;
#pragma omp parallel for schedule(guided) if (parallel)
    for (int64_t index = 0; index < pieces; index++) {
        hs_cell cells[PIECE];
        int64_t written_key[PIECE], first = index % per_row * PIECE;
        piece p = {args,
                   physics,
                   hs_features_of(args),
                   index / per_row,
                   first,
                   kz_min(PIECE, args->x_size - first),
                   cells,
                   written_key};
        for (int64_t i = 0; i < p.count; i++) {
            p.cells[i] =
                hs_load_cell(args, p.features, (uint32_t)p.row, (uint32_t)(p.first_column + i));
            p.written_key[i] = -1;
        }
        for (int64_t sample = 0; sample < args->batch; sample++)
            take_sample(&p, sample);
        store(&p);
    }
    return KZ_OK;
}

KZ_VARIANT(hs_update, cpu, .role = KZ_CPU, .idea = "OpenMP over pieces of rows, a word at a time",
           .run = run, .deterministic = true);
