/* One matrix from start to finish, by one team. subspace.cuh has the method. */
#ifndef KZOO_SVD_ITERATE_CUH
#define KZOO_SVD_ITERATE_CUH

#include "eigen.cuh"
#include "judge.cuh"

namespace svd {

/* The growth of Cholesky QR that a round puts up with, and that a result does. */
constexpr float ROUND_GROWTH = 1e4F, TF32_GROWTH = 256, F32_GROWTH = 8;

/* Float32 finds the eigenvalues of a Gram matrix to a few 1e-7 of the largest. Down to the first
 * share of it that is enough for TF32's e, and down to the second it leaves U orthonormal. */
constexpr float RESOLVED = 2e-5F, WELL_RESOLVED = 1e-3F;

/* The same for float32's e, given the rounding of W. */
constexpr float F32_RESOLVED = 0.1F;

/* Past this growth, float32's eigenvectors have run together in a cluster. */
constexpr float CLUSTERED_GROWTH = 100;

/* The norm of the copy's rounding, at most, as a share of A's. */
constexpr float COPY_NOISE = 0x1p-11F;

/* Rounds that are given need no edge, only a scale that keeps the squares of small values in range.
 */
constexpr float PLAIN_EDGE = 0x1p-24F;

__device__ inline float epsilon() {
    return plan().exact ? SVD_F32_EPSILON : SVD_TF32_EPSILON;
}

__device__ inline float result_growth() {
    return plan().exact ? F32_GROWTH : TF32_GROWTH;
}

/* ---- Passes ---- */

/* `back` ends on the stubby side. */
__device__ inline bool is_transposed(bool back) {
    return back == (work().one.m >= work().one.n);
}

__device__ inline Pass pass_over_copy(bool back) {
    const Plan &p = plan();
    return {buffers().copy,
            back ? buffers().half_tall : buffers().half_stubby,
            buffers().sums,
            back ? p.stubby : p.tall,
            int(kz_divide_up(back ? p.tall : p.stubby, TILE)),
            int(kz_divide_up(p.args.n, TILE)),
            p.width,
            p.pitch / p.width,
            p.splits[back],
            p.stages,
            is_transposed(back)};
}

__device__ __noinline__ void multiply_by_a(bool back, const float *panel, float gain) {
    const Plan &p = plan();
    const kz_svd_args &one = work().one;
    Product product = {.left = {one.a, back ? p.stubby : p.tall, one.a_stride},
                       .right = {panel, p.count, p.pitch},
                       .terms = int(back ? p.tall : p.stubby),
                       .out = buffers().sums,
                       .columns = p.pitch,
                       .pitch = p.pitch,
                       .splits = p.splits[back],
                       .gain = gain};
    if (is_transposed(back))
        multiply<TERMS, TERMS, true>(product);
    else
        multiply<LINES, TERMS, true>(product);
}

/* ---- The triplets ---- */

/* The last block bounds the weight while the first has the chain of reflectors to itself. */
template <typename Real>
__device__ __noinline__ void solve_small_problem(float *stack) {
    const Plan &p = plan();
    const Buffers b = buffers();
    finish_gram<Real>(b.sums, p.count, start_gram<Real>(b.tall, p.tall, p.count, b.sums), 0, 0);
    sync_team();
    end_step(Step::GRAM);
    Real trace = tridiagonalise<Real>(p.count);
    if (team().rank == team().size - 1) {
        float log_weight = p.count < p.stubby ? bound_log_weight(stack) : 0;
        if (thread() == 0)
            b.weights[p.pitch] = log_weight;
    }
    sync_team();
    end_step(Step::REDUCE);
    find_pairs(p.count, int(p.args.k), trace);
    end_step(Step::SOLVE);
}

/* Solves the small problem Y'Y = W diag(values) W' for the tall panel Y, and gives W. Float64 is
 * for float32's e, for steep spectra and for tight clusters. */
__device__ inline float *find_values(float *stack, bool may_use_float32) {
    const Buffers b = buffers();
    int count = plan().count, k = int(plan().args.k);
    for (bool is_float32 = may_use_float32;; is_float32 = false) {
        if (is_float32)
            solve_small_problem<float>(stack);
        else
            solve_small_problem<double>(stack);
        if (is_float32 && !(b.values[k - 1] > RESOLVED * b.values[0]))
            continue;
        Orthonormalised w = orthonormalise({b.turns[0], b.turns[1], count, count, k, b.sums},
                                           result_growth(), epsilon() / 8);
        if (!is_float32 || w.first_growth <= CLUSTERED_GROWTH)
            return w.data;
    }
}

/* The vectors are P W and Y W / s. The second is made orthonormal again if s spans too much. */
__device__ __noinline__ void write_triplets(const float *stack, const float *w, float gain) {
    const Plan &p = plan();
    const Buffers b = buffers();
    const kz_svd_args &one = work().one;
    int k = int(one.k);
    float *tall = one.m >= one.n ? one.u : one.v, *stubby = one.m >= one.n ? one.v : one.u;
    bool is_direct = b.values[k - 1] > (p.exact ? F32_RESOLVED : WELL_RESOLVED) * b.values[0];
#pragma unroll 1
    for (int j = team_thread(); j < k; j += team_threads())
        one.s[j] = sqrtf(b.values[j]) / gain;
    combine({b.tall, p.tall, p.pitch}, w, p.count, k, is_direct ? tall : b.sums,
            is_direct ? k : p.pitch, b.inverses);
    combine({stack, p.stubby, p.pitch}, w, p.count, k, stubby, k, nullptr);
    if (is_direct)
        return;
    sync_team();
    Panel panel = {b.sums, b.tall, p.tall, p.tall, k, b.sums + p.tall * p.pitch};
    const float *done = global(orthonormalise(panel, result_growth(), epsilon() / 8).data);
    for (int64_t row = team_thread() / WARP; row < p.tall; row += team_threads() / WARP)
#pragma unroll 4
        for (int column = simt::lane_index(); column < k; column += WARP)
            global(tall)[row * k + column] = done[row * p.pitch + column];
}

/* ---- The rounds ---- */

/* Each thread has a copy, and all are alike. */
struct Iteration {
    Scaling scaling;
    bool on_copy;
    int rounds; /* -1 until the first product is made */
    float *stack, *spare;
    float growth;    /* of P's last orthonormalisation */
    float log_scale; /* of R's inverse, beyond what the stack holds */
    bool is_final;   /* P and Y are being made as exactly as a result needs */
    bool may_use_float32;
    float largest, least; /* of the Rayleigh quotients */
};

__device__ inline svd_progress progress_of(const Iteration &it, const float *squares,
                                           float log_weight) {
    const Plan &p = plan();
    return {&work().filter,
            it.rounds,
            p.count == p.stubby,
            log_weight + 2 * it.log_scale,
            squares,
            int(p.args.k),
            it.scaling.energy,
            p.tolerance,
            epsilon(),
            p.exact && it.on_copy && p.count < p.stubby ? COPY_NOISE * svd_root(it.scaling.energy)
                                                        : 0};
}

__device__ inline int most_rounds() {
    return svd_most_rounds(&work().filter, &plan().args);
}

/* One thread changes the filter for its block. */
template <typename Change>
__device__ void change_filter(Change change) {
    __syncthreads();
    if (thread() == 0)
        change(&work().filter);
    __syncthreads();
}

__device__ inline Iteration begin(Scaling scaling, bool on_copy) {
    return {.scaling = scaling,
            .on_copy = on_copy,
            .rounds = -1,
            .stack = buffers().stacks[0],
            .spare = buffers().stacks[1],
            .log_scale = svd_log(START_GAIN),
            .least = PLAIN_EDGE};
}

__device__ inline void orthonormalise_stack(Iteration &it, float most_growth) {
    const Plan &p = plan();
    bool has_before = it.rounds > work().filter.plain_rounds;
    Orthonormalised done =
        orthonormalise({it.stack, it.spare, p.stubby, p.stubby * (has_before ? 2 : 1) + p.count,
                        p.count, buffers().sums, it.on_copy ? buffers().half_stubby : nullptr},
                       most_growth, 0);
    it.spare = done.data == it.stack ? it.spare : it.stack;
    it.stack = done.data;
    it.growth = done.last_growth;
}

/* After a pass back: the next P. */
__device__ inline void advance(Iteration &it) {
    const svd_filter &filter = work().filter;
    bool is_first = it.rounds < 0;
    svd_step step = is_first ? svd_step{1} : svd_step_after(&filter, it.rounds, filter.count - 1);
    step.gain *= it.on_copy ? it.scaling.copy_gain : 1;
    it.log_scale += svd_log(collect_stubby(step, is_first, it.stack, it.spare));
    end_step(Step::COLLECT);
    float *old = it.stack;
    it.stack = it.spare;
    it.spare = old;
    it.rounds++;
    it.is_final = it.rounds == most_rounds();
    orthonormalise_stack(it, it.is_final ? result_growth() : ROUND_GROWTH);
}

/* The last two begin again: with more plain rounds, and without the copy. */
enum class Next { ROUND, FINISH, MORE_PLAIN, MORE_EXACT };

/* Whether the iteration may end with this round. */
__device__ inline bool may_end(const Iteration &it) {
    return it.rounds == most_rounds() ||
           (svd_picks_rounds(&plan().args) && (it.rounds > 0 || plan().count == plan().stubby));
}

/* After a pass forward: judges by the Rayleigh quotients. */
__device__ inline Next forecast(Iteration &it) {
    const float *squares = Desk().squares;
    sort_quotients();
    it.largest = squares[0];
    it.least = squares[plan().count - 1];
    if (!may_end(it))
        return Next::ROUND;
    it.may_use_float32 = !plan().exact && squares[plan().args.k - 1] > RESOLVED * squares[0];
    if (it.rounds == most_rounds())
        return Next::FINISH;
    svd_progress p = progress_of(it, squares, forecast_log_weight());
    if (p.noise > 0 && is_too_noisy(p))
        return Next::MORE_EXACT;
    return has_converged(p, SVD_FORECAST) ? Next::FINISH
           : has_blind_spot(p)            ? Next::MORE_PLAIN
                                          : Next::ROUND;
}

/* Judges by the values, and writes the result if they pass. */
__device__ inline Next finish(const Iteration &it) {
    const float *w = find_values(it.stack, it.may_use_float32);
    svd_progress p = progress_of(it, buffers().values, buffers().weights[plan().pitch]);
    bool converged = !svd_picks_rounds(&plan().args) || has_converged(p, 1);
    end_step(Step::TEST);
    if (!converged && it.rounds < most_rounds()) {
        if (p.noise > 0 && is_too_noisy(p))
            return Next::MORE_EXACT;
        return has_blind_spot(p) ? Next::MORE_PLAIN : Next::ROUND;
    }
    if (team().rank == team().size - 1 && (work().one.rounds || work().one.error)) {
        float error = svd_relative_error(&p, least_error(p, sqrtf(p.energy)));
        if (thread() == 0)
            svd_report(&work().one, work().filter.spent + it.rounds, converged, error);
    }
    write_triplets(it.stack, w, it.scaling.gain);
    return Next::FINISH;
}

/* The passes share one place in the loop, because their code cannot be a function of its own. */
__device__ __forceinline__ void decompose() {
    change_filter([](svd_filter *filter) { svd_begin(filter, &plan().args); });
    draw_start(plan().has_copy);
    Iteration it = begin(read_matrix(plan().has_copy), plan().has_copy);
    end_step(Step::COPY);
    if (isnan(it.scaling.energy))
        return svd_answer_nan(&work().one, team_thread(), team_threads());
    for (bool back = true, is_judged = false;;) {
        bool reads_copy = it.on_copy && (back || !(it.is_final && plan().exact));
        if (reads_copy)
            multiply_by_copy(pass_over_copy(back));
        else
            multiply_by_a(back, back ? buffers().tall : it.stack, it.scaling.gain);
        sync_team();
        end_step(Step::PASS);
        if (back) {
            advance(it);
            back = is_judged = false;
            continue;
        }
        bool is_due = svd_is_due(&work().filter, &plan().args, it.rounds);
        bool is_tested = is_due && may_end(it);
        if (is_tested)
            estimate_weights(it.stack);
        collect_tall(reads_copy ? it.scaling.copy_gain : 1, is_tested || !it.on_copy, it.on_copy);
        sync_team();
        end_step(Step::COLLECT);
        back = true;
        if (!is_due)
            continue;
        Next next = is_judged                                     ? Next::FINISH
                    : is_tested || svd_picks_rounds(&plan().args) ? forecast(it)
                                                                  : Next::ROUND;
        end_step(Step::TEST);
        bool is_loose = it.growth > result_growth();
        if (next == Next::FINISH && !it.is_final && (is_loose || (reads_copy && plan().exact))) {
            if (is_loose)
                orthonormalise_stack(it, result_growth());
            it.is_final = is_judged = true;
            back = false;
            continue;
        }
        next = next == Next::FINISH ? finish(it) : next;
        if (next == Next::FINISH)
            return;
        if (next == Next::ROUND) {
            change_filter(
                [&](svd_filter *filter) { svd_extend(filter, it.largest, it.least, epsilon()); });
            continue;
        }
        change_filter([&](svd_filter *filter) { svd_begin_again(filter, it.rounds); });
        it = begin(it.scaling, it.on_copy && next == Next::MORE_PLAIN);
        draw_start(it.on_copy);
        sync_team();
    }
}

/* The team's count of arrivals must be zero. */
__device__ __forceinline__ void decompose_batch(const Plan &p) {
    int index = int(blockIdx.x) / p.team_size;
    constexpr int WORDS = sizeof(Plan) / 8, FIRST_BUFFER = offsetof(Plan, buffers) / 8;
    if (thread() < WORDS) {
        int64_t word = 0;
        memcpy(&word, reinterpret_cast<const char *>(&p) + 8 * thread(), 8);
        word += thread() >= FIRST_BUFFER ? index * p.team_bytes : 0;
        memcpy(reinterpret_cast<char *>(&work().plan) + 8 * thread(), &word, 8);
    }
    if (thread() == THREADS - 1)
        team() = {reinterpret_cast<unsigned *>(p.workspace + index * COUNTER_BYTES), 0,
                  int(blockIdx.x) % p.team_size, p.team_size};
    if (thread() == 0)
        prepare_passes(p.width);
    __syncthreads();
    if (p.has_copy) {
        clear_padding(buffers().half_tall, p.tall);
        clear_padding(buffers().half_stubby, p.stubby);
    }
    for (int64_t matrix = index; matrix < svd_batch(&p.args); matrix += p.teams) {
        if (matrix > index)
            sync_team();
        if (thread() == 0)
            work().one = svd_one_of(&p.args, matrix);
        __syncthreads();
        decompose();
        end_step(Step::FINISH);
    }
}

} // namespace svd

#endif
