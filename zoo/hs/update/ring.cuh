/* A lane's ring of words that hold a coincidence, and the step that works through them. A step has
 * no branch: a lane with nothing to do runs it too, and keeps its weight. */
#ifndef KZOO_HS_RING_CUH
#define KZOO_HS_RING_CUH

#include "chains.h"
#include "forms.cuh"
#include "gain.h"

struct hs_ring_job : hs_job {
    hs_gain_polynomial gain;
    uint32_t ring_bytes; /* a warp's */
};

/* An entry's `tag` has a count in its high half. Its low half is the selector with which one byte
 * permutation picks the first of two floats, for a step down, or the second. */
constexpr uint32_t HS_TAG_ONE = 0x10000, HS_TAG_DOWN = 0x3210, HS_TAG_TO_UP = 0x4444;

/* A tag numbers the decays, of which a word has up to 32, so a ring must be settled this often. */
constexpr uint32_t HS_RING_WORDS = 1024;

/* PTX that makes an access to a ring, unless `skip` holds after `test`, and moves its offset on.
 * Offsets count down, so one that passes 0 is large, and the lesser of it and the top wraps it
 * round. Hopper does that in one instruction. ptxas predicates this branch, where from C++ it
 * would make selections. */
#define HS_RING_ACCESS(test, skip, access, offset, stride, top)                                    \
    "{ .reg .pred p, q; .reg .u32 t;" test "@" skip " bra done;" access "sub.u32 t, " offset       \
    ", " stride "; min.u32 " offset ", t, " top "; done: }"

template <typename Form>
struct hs_ring {
    /* With half-select, an entry is a word's steps, its decays, its noise counter, and a tag that
     * counts down the decays to its end. Without, it is the counter, and a tag that counts its
     * steps. The lanes' entries lie side by side, so that no two lanes want one bank. */
    static constexpr uint32_t ENTRY = Form::HALF_SELECT ? 16 : 8, STRIDE = HS_WARP * ENTRY;
    static constexpr uint32_t FIRST = Form::HALF_SELECT ? 32 * HS_RING_WORDS : 0;
    /* Numbers that count up from the bits of 2^23 subtract as floats, with no conversion. */
    static constexpr uint32_t ZERO = 0x4B000000;

    uint32_t base, top, head, tail; /* an address in shared memory, and offsets from it */
    /* The entry in hand. Its lowest step is the one last taken, which `not_first` masks out, and
     * its decays are those after that step. */
    uint32_t steps, not_first, decays, counter, tag;
    uint32_t seen, taken; /* the decays pushed, as a tag, and those applied, as a number */

    __device__ explicit hs_ring(const hs_ring_job &job) {
        extern __shared__ uint4 rings[];
        base = uint32_t(__cvta_generic_to_shared(rings)) + threadIdx.x / HS_WARP * job.ring_bytes;
        /* The shuffle shows ptxas that the lanes agree, so an access adds this at no cost. */
        base = __shfl_sync(simt::ALL_LANES, base, 0);
        head = tail = top = job.ring_bytes - STRIDE + threadIdx.x % HS_WARP * ENTRY;
        restart();
    }

    __device__ void restart() {
        steps = not_first = decays = counter = 0;
        seen = tag = FIRST * HS_TAG_ONE + HS_TAG_DOWN;
        taken = ZERO + FIRST;
    }

    /* One place stays free, or a full ring would look empty. */
    __device__ bool has_room(const hs_ring_job &job, uint32_t entries) const {
        uint32_t used = head - tail;
        /* nvcc would make this a test for overflow and a selection. */
        asm("min.u32 %0, %0, %1;" : "+r"(used) : "r"(used + job.ring_bytes));
        return used < job.ring_bytes - entries * STRIDE;
    }

    __device__ bool is_empty() const {
        return head == tail && (Form::HALF_SELECT ? !(steps & not_first) : tag < HS_TAG_ONE);
    }

    /* Queues a word unless it has no steps. x & d holds only slots. Gives those steps. */
    __device__ uint32_t push(uint32_t x, uint32_t d, uint32_t new_decays, uint32_t opposite,
                             uint32_t new_counter) {
        uint32_t new_steps = x & d;
        if constexpr (Form::HALF_SELECT) {
            seen -= __popc(new_decays) * HS_TAG_ONE;
            asm volatile(HS_RING_ACCESS("setp.ne.u32 q, 0, 0;" HS_AND_TEST("%1", "%5", "%6"), "!p",
                                        "st.shared.v4.u32 [%2], {%1, %7, %8, %9};", "%0", "%3",
                                        "%4")
                         : "+r"(tail), "=&r"(new_steps)
                         : "r"(base + tail), "n"(STRIDE), "r"(top), "r"(x), "r"(d), "r"(new_decays),
                           "r"(new_counter), "r"(seen + opposite * HS_TAG_TO_UP));
        } else {
            uint32_t direction = HS_TAG_DOWN + opposite * HS_TAG_TO_UP;
            HS_KEEP("r", direction);
            asm volatile(HS_RING_ACCESS("setp.eq.u32 p, %4, 0;", "p",
                                        "st.shared.v2.u32 [%1], {%5, %6};", "%0", "%2", "%3")
                         : "+r"(tail)
                         : "r"(base + tail), "n"(STRIDE), "r"(top), "r"(new_steps),
                           "r"(new_counter), "r"(direction + __popc(new_steps) * HS_TAG_ONE));
        }
        return new_steps;
    }

    /* Moves on to the next step, and says whether there is one. */
    __device__ bool next() {
        if constexpr (Form::HALF_SELECT) {
            asm volatile(HS_RING_ACCESS("setp.eq.u32 q, %0, %8;" HS_AND_TEST("%1", "%1", "%9"), "p",
                                        "ld.shared.v4.u32 {%1, %2, %3, %4}, [%5];", "%0", "%6",
                                        "%7")
                         : "+r"(head), "+r"(steps), "+r"(decays), "+r"(counter), "+r"(tag)
                         : "r"(base + head), "n"(STRIDE), "r"(top), "r"(tail), "r"(not_first));
            not_first = steps - 1;
            HS_KEEP("r", not_first);
            decays &= ~not_first;
            return steps != 0;
        } else {
            asm volatile(HS_RING_ACCESS("setp.eq.u32 q, %0, %6; setp.ge.or.u32 p, %2, %7, q;", "p",
                                        "ld.shared.v2.u32 {%1, %2}, [%3];", "%0", "%4", "%5")
                         : "+r"(head), "+r"(counter), "+r"(tag)
                         : "r"(base + head), "n"(STRIDE), "r"(top), "r"(tail), "n"(HS_TAG_ONE));
            return tag >= HS_TAG_ONE;
        }
    }

    /* Takes the decays down to a tag's count, but for the last `spared` of them. */
    __device__ void catch_up(const hs_job &job, hs_cell &cell, uint32_t counted, uint32_t spared) {
        uint32_t number = __funnelshift_r(counted, ZERO >> 16, 16) + spared;
        hs_decay(&cell, &job.physics, __uint_as_float(taken) - __uint_as_float(number));
        taken = number;
    }

    __device__ float directed(float down, float up) const {
        float chosen;
        asm("prmt.b32 %0, %1, %2, %3;" : "=f"(chosen) : "f"(-down), "f"(up), "r"(tag));
        return chosen;
    }

    /* An idle lane takes the decays that follow the last step of its last word, once. */
    __device__ void step(const hs_ring_job &job, hs_cell &cell) {
        hs_features features = Form::features(job);
        bool busy = next();
        if constexpr (Form::HALF_SELECT)
            catch_up(job, cell, tag, __popc(decays));
        float size = directed(cell.step_down, cell.step_up), w = cell.w;
        if constexpr (Form::LINEAR) {
            float slope = directed(cell.slope_down, cell.slope_up);
            if (features.additive)
                w = fmaf(slope, w, w);
            else
                size = fmaf(slope, w, size);
        }
        counter += KZ_HS_ORDINAL_STRIDE;
        float gain = hs_gain(&job.gain, kz_hs_noise_bits(counter, cell.noise.salt));
        w = features.noisy ? fmaf(size, gain, w) : w + size;
        if (busy)
            cell.w = fminf(fmaxf(w, cell.w_min), cell.w_max);
        if constexpr (!Form::HALF_SELECT)
            tag = __viaddmax_s32(tag, -int(HS_TAG_ONE), 0);
    }

    /* Takes all that is left, after which the decays are numbered afresh. */
    __device__ void settle(const hs_ring_job &job, hs_cell &cell) {
#pragma unroll 1
        while (__any_sync(simt::ALL_LANES, !is_empty())) {
            step(job, cell);
            step(job, cell);
        }
        if constexpr (Form::HALF_SELECT)
            catch_up(job, cell, seen, 0);
        restart();
    }
};

#endif
