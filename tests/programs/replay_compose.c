/* Runs a seeded script of appends, priority updates and draws through libkzoo, again and again on
 * new inputs, beside a plain model of the ring. All arrays lie in one block, which must match the
 * model's after every pass. On a GPU, a script with a head is captured once and then replayed.
 *
 * Rewards are small whole numbers and the discount is a half, so returns are exact. */
#include "replay_device.h"

#include <inttypes.h>
#include <kzoo/op.h>
#include <math.h>
#include <replay_reference.h>
#include <stdlib.h>

#ifdef KZ_WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { MOVES = 50, PASSES = 40, LARGEST_BATCH = 300, BLOCK_BYTES = 8 << 20, SEED = 2026 };

static const double discount = 0.5, beta = 0.7;

typedef enum { SAMPLE, SAMPLE_PRIORITIZED, APPEND, PRIORITIZE, KINDS } move_kind;

typedef struct {
    move_kind kind;
    int64_t batch;
    kz_transitions rows;
    int64_t *slots;
    bool follows_draw; /* an update whose slots are an earlier draw's output */
    uint32_t *updates;
    float *probabilities;
    bool is_plain; /* it leaves the optional arguments at 0 */
    int64_t steps, envs;
    float *discounts, *weights;
} move;

/* The inputs of a pass come first in the block. */
typedef struct {
    char *block;
    int64_t input_bytes, bytes;
    kz_replay_ring ring;
    uint32_t *priorities, *largest;
    uint64_t *tree;
    kz_replay_head *head;
    move moves[MOVES];
} world;

static void write_script(world *w, kz_replay_ring shape) {
    uint32_t words[MOVES][4];
    kz_random_words(SEED, "script", shape.capacity, INT64_C(4) * MOVES, &words[0][0]);
    char *next = w->block;
    w->ring = shape;
    const move *last_draw = NULL;
    for (int i = 0; i < MOVES; i++) {
        /* The first two draw from an empty ring. */
        move *m = &w->moves[i];
        *m = (move){(move_kind)(i < KINDS ? (uint32_t)i : words[i][0] % KINDS),
                    i < KINDS ? 7 : words[i][1] % LARGEST_BATCH >> words[i][2] % 4};
        m->is_plain = words[i][3] % 3 == 0;
        m->steps = m->is_plain ? 0 : 1 + words[i][3] / 3 % 6;
        m->envs = m->is_plain ? 0 : 1 + words[i][3] / 18 % 7;
        if (m->kind == SAMPLE && i >= KINDS)
            last_draw = m;
        if (m->kind == APPEND)
            m->rows = carve_rows(&next, &shape, m->batch);
        if (m->kind == PRIORITIZE) {
            m->follows_draw = last_draw && i % 2;
            m->batch = m->follows_draw ? last_draw->batch : m->batch;
            m->slots = carve(&next, 8 * m->batch);
            m->updates = carve(&next, 4 * m->batch);
        }
    }
    w->input_bytes = next - w->block;
    int64_t *last_slots = NULL;
    for (move *m = w->moves; m < w->moves + MOVES; m++) {
        if (m->kind == SAMPLE || m->kind == SAMPLE_PRIORITIZED) {
            m->rows = carve_rows(&next, &shape, m->batch);
            m->slots = carve(&next, 8 * m->batch);
            m->probabilities = carve(&next, 4 * m->batch);
            m->discounts = m->is_plain ? NULL : carve(&next, 4 * m->batch);
            m->weights = m->is_plain || m->kind == SAMPLE ? NULL : carve(&next, 4 * m->batch);
        }
        last_slots = m->kind == SAMPLE ? m->slots : last_slots;
        m->slots = m->follows_draw ? last_slots : m->slots;
    }
    w->ring.rows = carve_rows(&next, &shape, shape.capacity);
    w->priorities = carve(&next, 4 * shape.capacity);
    w->tree = carve(&next, 8 * kz_replay_tree_nodes(shape.capacity));
    w->largest = carve(&next, sizeof *w->largest);
    w->head = carve(&next, sizeof *w->head);
    w->bytes = next - w->block;
}

/* A GPU must pass over slots outside the ring, so it gets some. The CPU would refuse them. */
static void make_inputs(world *w, int pass, bool with_outsiders) {
    int64_t capacity = w->ring.capacity;
    const int64_t outsiders[] = {KZ_REPLAY_NO_SLOT, capacity, (INT64_C(1) << 32) + 1};
    kz_random_words(SEED + pass, "inputs", 0, w->input_bytes / 4, (uint32_t *)w->block);
    for (move *m = w->moves; m < w->moves + MOVES; m++)
        for (int64_t i = 0; m->kind == APPEND && i < m->batch; i++) {
            m->rows.reward[i] = (float)(m->rows.terminated[i] - m->rows.truncated[i]);
            m->rows.terminated[i] *= m->rows.terminated[i] % 11 == 0;
            m->rows.truncated[i] *= m->rows.truncated[i] % 11 == 0;
        }
    for (move *m = w->moves; m < w->moves + MOVES; m++)
        for (int64_t i = 0; m->kind == PRIORITIZE && i < m->batch; i++) {
            /* They grow from pass to pass, and the largest so far with them. */
            m->updates[i] = m->updates[i] % 3 ? m->updates[i] >> (PASSES - 1 - pass) / 2 : 0;
            if (m->follows_draw)
                continue;
            uint64_t bits = (uint64_t)m->slots[i];
            m->slots[i] = with_outsiders && bits >> 60 == 0 ? outsiders[bits % 3]
                                                            : (int64_t)(bits % (uint64_t)capacity);
        }
}

static void model_rows(const world *w, const move *m) {
    const kz_transitions *ring = &w->ring.rows;
    int64_t obs_bytes = w->ring.obs_size * kz_type_size(w->ring.obs_type);
    const struct {
        void *ring, *rows;
        int64_t bytes;
    } arrays[] = {{ring->obs, m->rows.obs, obs_bytes},
                  {ring->next_obs, m->rows.next_obs, obs_bytes},
                  {ring->action, m->rows.action, 4 * w->ring.action_size},
                  {ring->reward, m->rows.reward, 4},
                  {ring->terminated, m->rows.terminated, 1},
                  {ring->truncated, m->rows.truncated, 1}};
    for (int a = 0; a < KZ_COUNT(arrays); a++)
        if (m->kind == APPEND)
            kz_replay_append_reference(arrays[a].ring, w->ring.capacity, w->head->cursor,
                                       arrays[a].rows, m->batch, arrays[a].bytes);
        else
            kz_replay_gather_reference(arrays[a].ring, m->slots, arrays[a].rows, m->batch,
                                       arrays[a].bytes);
}

/* Replaces what model_rows took from each draw's first row. */
static void model_returns(const world *w, const move *m) {
    const kz_transitions *ring = &w->ring.rows;
    const kz_replay_episodes episodes = {ring->reward,     ring->terminated, ring->truncated,
                                         w->ring.capacity, w->head->cursor,  w->head->filled};
    int64_t obs_bytes = w->ring.obs_size * kz_type_size(w->ring.obs_type);
    for (int64_t i = 0; i < m->batch; i++) {
        kz_replay_outcome sum =
            kz_replay_return_reference(&episodes, m->slots[i], m->steps, m->envs, discount);
        m->rows.reward[i] = (float)sum.reward;
        m->discounts[i] = (float)sum.discount;
        kz_replay_gather_reference(ring->next_obs, &sum.last,
                                   (char *)m->rows.next_obs + i * obs_bytes, 1, obs_bytes);
        kz_replay_gather_reference(ring->terminated, &sum.last, m->rows.terminated + i, 1, 1);
        kz_replay_gather_reference(ring->truncated, &sum.last, m->rows.truncated + i, 1, 1);
    }
}

static void model_weights(const world *w, const move *m) {
    int64_t least = UINT32_MAX;
    for (int64_t i = 0; i < m->batch && m->slots[i] >= 0; i++)
        least = kz_min(least, w->priorities[m->slots[i]]);
    for (int64_t i = 0; i < m->batch; i++)
        m->weights[i] = m->slots[i] < 0 ? 0
                                        : (float)kz_replay_weight_reference(
                                              w->priorities[m->slots[i]], (uint32_t)least, beta);
}

static bool has_bad_head(const world *w) {
    const kz_replay_head *head = w->head;
    int64_t capacity = w->ring.capacity;
    return head->cursor < 0 || head->cursor >= capacity || head->filled < 0 ||
           head->filled > capacity;
}

static void model_sample(world *w, const move *m) {
    kz_replay_head *head = w->head;
    if (m->kind == SAMPLE)
        kz_replay_uniform_reference(SEED, head->step, has_bad_head(w) ? 0 : head->filled, m->batch,
                                    m->slots);
    else
        kz_replay_stratified_reference(SEED, head->step, w->priorities,
                                       has_bad_head(w) ? 0 : w->ring.capacity, m->batch, m->slots,
                                       m->probabilities);
    model_rows(w, m);
    if (m->discounts)
        model_returns(w, m);
    if (m->weights)
        model_weights(w, m);
    head->step += m->batch > 0;
}

static void model(world *w, const move *m) {
    kz_replay_head *head = w->head;
    int64_t capacity = w->ring.capacity;
    if (m->kind == SAMPLE || m->kind == SAMPLE_PRIORITIZED) {
        model_sample(w, m);
        return;
    }
    for (int64_t i = 0; m->kind == PRIORITIZE && i < m->batch; i++)
        if (m->slots[i] >= 0 && m->slots[i] < capacity) {
            w->priorities[m->slots[i]] = m->updates[i];
            if (!m->is_plain && m->updates[i] > *w->largest)
                *w->largest = m->updates[i];
        }
    if (m->kind == APPEND && !has_bad_head(w)) {
        model_rows(w, m);
        for (int64_t i = 0; i < m->batch && !m->is_plain; i++)
            w->priorities[(head->cursor + i) % capacity] = (uint32_t)kz_max(*w->largest, 1);
        head->cursor = (head->cursor + m->batch) % capacity;
        head->filled = kz_min(head->filled + m->batch, capacity);
    }
    kz_replay_tree_reference(w->priorities, capacity, w->tree);
}

/* With `known`, the host passes those values in place of the head. */
static kz_status call(const world *w, const move *m, const kz_replay_head *known,
                      const kz_context *context) {
    kz_replay_head *head = known ? NULL : w->head, at = known ? *known : (kz_replay_head){0};
    kz_replay_append_args append = {sizeof append, w->ring, m->batch, m->rows, at.cursor, head};
    kz_replay_sample_args sample = {sizeof sample, w->ring, m->batch, m->rows, m->slots,
                                    at.filled,     SEED,    at.step,  head};
    kz_replay_prioritize_args update = {sizeof update, w->ring.capacity, m->batch, m->slots,
                                        m->updates,    w->priorities,    w->tree};
    kz_replay_sample_prioritized_args draw = {sizeof draw, w->ring,          m->batch,      m->rows,
                                              m->slots,    m->probabilities, w->priorities, w->tree,
                                              SEED,        at.step,          head};
    if (!m->is_plain) {
        append.priorities = w->priorities;
        append.tree = w->tree;
        append.largest = update.largest = w->largest;
        sample.steps = draw.steps = m->steps;
        sample.envs = draw.envs = m->envs;
        sample.discount = draw.discount = discount;
        sample.discounts = draw.discounts = m->discounts;
        sample.cursor = draw.cursor = at.cursor;
        draw.filled = at.filled;
        draw.beta = beta;
        draw.weights = m->weights;
    }
    switch (m->kind) {
    case APPEND:
        return kz_replay_append(&append, context);
    case SAMPLE:
        return kz_replay_sample(&sample, context);
    case PRIORITIZE:
        return kz_replay_prioritize(&update, context);
    default:
        return kz_replay_sample_prioritized(&draw, context);
    }
}

typedef struct {
    kz_device *device;
    world real, modelled;
    char *seen;
    void *graph;
    int replays;
} bench;

static kz_status call_script(const bench *b) {
    for (int i = 0; i < MOVES; i++)
        KZ_TRY(call(&b->real, &b->real.moves[i], NULL, &b->device->context));
    return KZ_OK;
}

#ifdef KZ_WITH_CUDA
static kz_status cuda(cudaError_t error) {
    return error == cudaSuccess ? KZ_OK : kz_fail(KZ_FAILED, "%s", cudaGetErrorString(error));
}

static kz_status replay_graph(bench *b) {
    cudaStream_t stream = b->device->context.stream;
    if (!b->graph) {
        cudaGraph_t captured;
        cudaGraphExec_t graph;
        KZ_TRY(cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)));
        KZ_TRY(call_script(b));
        KZ_TRY(cuda(cudaStreamEndCapture(stream, &captured)));
        KZ_TRY(cuda(cudaGraphInstantiate(&graph, captured, 0)));
        KZ_TRY(cuda(cudaGraphDestroy(captured)));
        b->graph = graph;
    }
    KZ_TRY(cuda(cudaGraphLaunch(b->graph, stream)));
    if (++b->replays < PASSES)
        return KZ_OK;
    KZ_TRY(b->device->wait(b->device));
    return cuda(cudaGraphExecDestroy(b->graph));
}
#else
static kz_status replay_graph(bench *b) {
    return kz_fail(KZ_UNSUPPORTED, "built without CUDA");
}
#endif

/* Weights are rounded, so the model takes over those that are near its own. */
static void accept_weights(bench *b) {
    for (const move *m = b->modelled.moves; m < b->modelled.moves + MOVES; m++)
        for (int64_t i = 0; m->weights && i < m->batch; i++) {
            float seen;
            memcpy(&seen, b->seen + ((char *)&m->weights[i] - b->modelled.block), sizeof seen);
            if (fabsf(seen - m->weights[i]) <= 2e-6F * m->weights[i])
                m->weights[i] = seen;
        }
}

static kz_status run_pass(bench *b, int pass, bool with_head) {
    world *real = &b->real, *modelled = &b->modelled;
    bool on_gpu = b->device->info.kind == KZ_DEVICE_CUDA;
    make_inputs(modelled, pass, on_gpu);
    KZ_TRY(put(b->device, real->block, modelled->block, real->input_bytes));
    if (with_head)
        KZ_TRY(on_gpu ? replay_graph(b) : call_script(b));
    for (int i = 0; i < MOVES; i++) {
        /* Only a head may say that the ring is empty. The rows of such a draw stay zeros. */
        const move *m = &real->moves[i];
        bool needs_rows = m->kind == SAMPLE || (m->kind == SAMPLE_PRIORITIZED && m->steps > 1);
        bool is_refused = needs_rows && modelled->head->filled == 0;
        if (!with_head && !is_refused)
            KZ_TRY(call(real, m, modelled->head, &b->device->context));
        if (with_head || !is_refused)
            model(modelled, &modelled->moves[i]);
    }
    KZ_TRY(get(b->device, b->seen, real->block, real->bytes));
    accept_weights(b);
    int64_t compared = real->bytes - (with_head ? 0 : (int64_t)sizeof *real->head);
    for (int64_t at = 0; at < compared; at++)
        if (b->seen[at] != modelled->block[at])
            return kz_fail(KZ_FAILED, "pass %d differs from the model at byte %" PRId64, pass, at);
    return KZ_OK;
}

static kz_status move_head(bench *b, int64_t cursor, int64_t filled) {
    b->modelled.head->cursor = cursor;
    b->modelled.head->filled = filled;
    return put(b->device, b->real.head, b->modelled.head, sizeof *b->real.head);
}

/* A GPU must not follow a head out of the ring, so now and then it gets such a one for a pass. */
static kz_status run_pass_with_bad_head(bench *b, int pass) {
    int64_t capacity = b->real.ring.capacity, far = INT64_C(1) << 40;
    const int64_t bad[][2] = {{capacity, 1}, {-1, 1},  {far, capacity},       {0, capacity + 1},
                              {0, -1},       {0, far}, {INT64_MIN, INT64_MAX}};
    const int64_t *head = bad[pass % KZ_COUNT(bad)];
    kz_replay_head good = *b->modelled.head;
    KZ_TRY(move_head(b, head[0], head[1]));
    KZ_TRY(run_pass(b, pass, true));
    return move_head(b, good.cursor, good.filled);
}

static kz_status run_ring(bench *b, kz_replay_ring shape, bool with_head) {
    write_script(&b->real, shape);
    write_script(&b->modelled, shape);
    if (b->real.bytes > BLOCK_BYTES)
        return kz_fail(KZ_NO_MEMORY, "the script needs %" PRId64 " bytes", b->real.bytes);
    memset(b->modelled.block, 0, BLOCK_BYTES);
    KZ_TRY(put(b->device, b->real.block, b->modelled.block, BLOCK_BYTES));
    b->graph = NULL;
    b->replays = 0;
    bool takes_bad_heads = with_head && b->device->info.kind == KZ_DEVICE_CUDA;
    for (int pass = 0; pass < PASSES; pass++)
        KZ_TRY(takes_bad_heads && pass % 5 == 3 ? run_pass_with_bad_head(b, pass)
                                                : run_pass(b, pass, with_head));
    printf("{\"capacity\":%" PRId64 ",\"head\":%d,\"calls\":%d,\"replays\":%d,\"filled\":%" PRId64
           "}\n",
           shape.capacity, with_head, MOVES * PASSES, b->replays, b->modelled.head->filled);
    return KZ_OK;
}

static kz_status compose(kz_device *device) {
    static const kz_replay_ring shapes[] = {
        {10, 17, 6, KZ_F32}, {1500, 9, 1, KZ_U8}, {2001, 132, 40, KZ_F32}, {50000, 3, 2, KZ_F32}};
    bench b = {device, .modelled.block = malloc(BLOCK_BYTES), .seen = malloc(BLOCK_BYTES)};
    kz_status status = b.modelled.block && b.seen
                           ? device->allocate(device, BLOCK_BYTES, (void **)&b.real.block)
                           : kz_case_out_of_memory();
    for (int i = 0; i < 2 * KZ_COUNT(shapes) && status == KZ_OK; i++)
        status = run_ring(&b, shapes[i / 2], i % 2);
    device->release(device, b.real.block);
    free(b.modelled.block);
    free(b.seen);
    return status;
}

int main(int argc, char **argv) {
    return run_on_device(argc, argv, compose);
}
