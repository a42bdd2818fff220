/* A thread a cell walks every slot, with a global atomic for each transition.
 *
 * A row's cells all add to the same 16 counts, so the atomics queue up in L2. Without counts, it is
 * limited by the slots in which nothing happens, which are most of them. */
#include "cell.h"

#include <kzoo/launch.cuh>

namespace {

constexpr int BLOCK = 256;

__device__ bool is_class_q(uint32_t state) {
    return state == 2 || state == 3;
}

/* Says whether the cell decayed. */
__device__ bool half_select(const kz_hs_update_args &args, hs_cell &cell, int64_t row,
                            uint32_t state) {
    uint32_t old = cell.state;
    cell.state = state;
    if (old != 0 && args.track)
        atomicAdd(reinterpret_cast<unsigned long long *>(args.counts) + row * KZ_HS_TRANSITIONS +
                      ((old - 1) * 4 + state - 1),
                  1);
    bool decays = old != 0 && is_class_q(old) != is_class_q(state);
    if (decays)
        cell.w *= args.decay;
    return decays;
}

__global__ void hs_update_naive(kz_hs_update_args args, hs_physics physics, hs_features features) {
    int64_t at = int64_t(blockIdx.x) * BLOCK + threadIdx.x;
    if (at >= args.d_size * args.x_size)
        return;
    int64_t row = at / args.x_size, column = at % args.x_size;
    hs_cell cell = hs_load_cell(&args, features, uint32_t(row), uint32_t(column));
    for (int64_t sample = 0; sample < args.batch; sample++) {
        const uint32_t *x = args.x_pulses + sample * kz_hs_words(args.bl) * args.x_size + column;
        const uint32_t *d = args.d_pulses + sample * kz_hs_words(args.bl) * args.d_size + row;
        uint32_t key = kz_hs_sample_key(args.seed, KZ_HS_FIRST_SAMPLE(&args) + sample);
        uint32_t counter = key + cell.noise.key, x_word = x[0], d_word = d[0];
        bool opposite = (x_word ^ d_word) & 1, written = false;
        for (int slot = 1; slot <= args.bl; slot++) {
            if (slot % 32 == 0) {
                x_word = x[slot / 32 * args.x_size];
                d_word = d[slot / 32 * args.d_size];
            }
            bool on_x = x_word >> slot % 32 & 1, on_d = d_word >> slot % 32 & 1;
            if (on_x && on_d) {
                counter += KZ_HS_ORDINAL_STRIDE;
                hs_step(&cell, &physics, features, opposite, counter);
                cell.state = 0;
                written = true;
            } else if (args.half_select && (on_x || on_d)) {
                written |= half_select(args, cell, row, (on_x ? 1 : 2) + (opposite ? 2 : 0));
            }
        }
        if (written && args.write_noise > 0)
            args.w_read[at] = hs_read_weight(&cell, &physics, key);
    }
    args.w[at] = cell.w;
    if (args.half_select)
        args.state[at] = uint8_t(cell.state);
}

kz_status supports(const kz_hs_update_args *args, const kz_context *) {
    return args->d_size * args->x_size <= KZ_MAX_GRID * BLOCK
               ? KZ_OK
               : kz_fail(KZ_UNSUPPORTED, "the tile has more cells than a grid has threads");
}

kz_status run(const kz_hs_update_args *args, const kz_context *context) {
    int64_t cells = args->d_size * args->x_size;
    if (cells > 0 && args->batch > 0)
        hs_update_naive<<<unsigned(kz_divide_up(cells, BLOCK)), BLOCK, 0, kz_stream(context)>>>(
            *args, hs_physics_of(args), hs_features_of(args));
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_update, naive, .role = KZ_NAIVE,
           .idea = "a thread a cell walks every slot; an atomic a transition", .run = run,
           .supports = supports, .deterministic = true);
