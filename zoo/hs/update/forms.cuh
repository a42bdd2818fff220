/* What every tuned kernel shares: its parameters, the forms in which it is compiled, and a warp's
 * tally of transitions. */
#ifndef KZOO_HS_FORMS_CUH
#define KZOO_HS_FORMS_CUH

#include "../../common/card.cuh"
#include "../../common/warp.cuh"
#include "words.h"

constexpr int HS_WARP = simt::WARP, HS_MOST_WARPS = 4;

struct hs_job {
    kz_hs_update_args args;
    hs_physics physics;
};

/* A block works within one row, which its place in the grid gives with no division. */
inline dim3 hs_grid(int64_t across, int64_t rows) {
    constexpr int64_t MOST_DOWN = 65535;
    int64_t layers = kz_divide_up(rows, MOST_DOWN);
    return {unsigned(across), unsigned(kz_divide_up(rows, layers)), unsigned(layers)};
}

__device__ inline uint32_t hs_block_row() {
    return blockIdx.z * gridDim.y + blockIdx.y;
}

/* ---- Forms ---- */

/* What a kernel knows of its call. One that is not GENERAL has one word a sample, and no write
 * noise. */
template <bool HALF_SELECT_, bool TRACK_, bool LINEAR_, bool NOISY, bool GENERAL_>
struct hs_form {
    static constexpr bool HALF_SELECT = HALF_SELECT_, TRACK = TRACK_, LINEAR = LINEAR_;
    static constexpr bool GENERAL = GENERAL_;

    static __device__ hs_features features(const hs_job &job) {
        return {HALF_SELECT, LINEAR, job.args.model == KZ_HS_LINEAR_ADDITIVE, NOISY};
    }
};

inline bool hs_is_general(const kz_hs_update_args &args) {
    return kz_hs_words(args.bl) > 1 || args.write_noise > 0;
}

/* Calls launch(form), with the hs_form of these arguments. */
template <bool... KNOWN, typename Launch>
void hs_with_form(const kz_hs_update_args &args, Launch launch) {
    constexpr size_t NEXT = sizeof...(KNOWN);
    const bool wanted[] = {args.half_select, args.track, args.model != KZ_HS_CONSTANT,
                           args.noise > 0, hs_is_general(args)};
    if constexpr (NEXT == KZ_COUNT(wanted))
        launch(hs_form<KNOWN...>());
    else if constexpr (NEXT == 1 && !(KNOWN && ...)) /* the plain update has nothing to track */
        hs_with_form<false, false>(args, launch);
    else if (wanted[NEXT])
        hs_with_form<KNOWN..., true>(args, launch);
    else
        hs_with_form<KNOWN..., false>(args, launch);
}

/* ---- Counts ---- */

__device__ inline uint32_t hs_warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(simt::ALL_LANES, value);
#else
    return simt::warp_sum(value);
#endif
}

/* A lane adds at most 32 to a count for each word, and a warp's sum must fit 16 bits. */
constexpr int HS_TALLY_WORDS = 63;

/* A warp's transitions, which reach global memory as one atomic instruction. */
template <bool TRACK>
struct hs_tally {
    uint32_t *entries; /* in shared memory; those that are no transition are never read */
    uint32_t from_x = 0, from_d = 0, opposite_from_x = 0, opposite_from_d = 0;

    __device__ hs_tally(uint32_t lane, uint32_t warp) {
        __shared__ uint32_t of_warp[HS_MOST_WARPS][HS_ENTRIES];
        static_assert(HS_ENTRIES == HS_WARP, "a lane clears an entry");
        entries = of_warp[warp];
        __syncwarp();
        entries[lane] = 0;
        __syncwarp();
    }

    __device__ void add(const hs_word &word, uint32_t opposite) {
        atomicAdd(&entries[word.entry], 1);
        from_x += word.from_x;
        from_d += word.from_d;
        opposite_from_x += opposite * word.from_x;
        opposite_from_d += opposite * word.from_d;
    }

    /* Lane t adds transition t. */
    __device__ void flush(uint64_t *counts, uint32_t row, uint32_t lane) const {
        uint32_t from_1 = hs_warp_sum(from_x - opposite_from_x),
                 from_3 = hs_warp_sum(opposite_from_x);
        uint32_t from_2 = hs_warp_sum(from_d - opposite_from_d),
                 from_4 = hs_warp_sum(opposite_from_d);
        __syncwarp();
        if (lane >= KZ_HS_TRANSITIONS)
            return;
        uint32_t halves = lane < 8 ? (lane < 4 ? from_1 : from_2) : (lane < 12 ? from_3 : from_4);
        uint32_t inside = hs_keeps_signs(lane) ? halves >> 16 * (lane % 2) & 0xFFFF : 0;
        atomicAdd(reinterpret_cast<unsigned long long *>(counts) +
                      uint64_t(row) * KZ_HS_TRANSITIONS + lane,
                  entries[hs_entry_of(lane)] + inside);
    }
};

template <>
struct hs_tally<false> {
    __device__ hs_tally(uint32_t, uint32_t) {}
    __device__ void add(const hs_word &, uint32_t) {}
    __device__ void flush(uint64_t *, uint32_t, uint32_t) const {}
};

#endif
