#include "replay_reference.h"

#include "philox.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef unsigned __int128 uint128;

void kz_replay_append_reference(void *ring, int64_t capacity, int64_t cursor, const void *rows,
                                int64_t batch, int64_t row_bytes) {
    for (int64_t i = 0; i < batch; i++)
        memcpy((char *)ring + (cursor + i) % capacity * row_bytes,
               (const char *)rows + i * row_bytes, (size_t)row_bytes);
}

void kz_replay_gather_reference(const void *ring, const int64_t *slots, void *rows, int64_t batch,
                                int64_t row_bytes) {
#pragma omp parallel for schedule(static) if (batch * row_bytes > 1 << 20)
    for (int64_t i = 0; i < batch; i++) {
        char *row = (char *)rows + i * row_bytes;
        if (slots[i] < 0)
            memset(row, 0, (size_t)row_bytes);
        else
            memcpy(row, (const char *)ring + slots[i] * row_bytes, (size_t)row_bytes);
    }
}

uint64_t kz_replay_number_reference(uint64_t seed, uint64_t step, int64_t i, uint64_t limit) {
    kz_philox_block block = kz_philox(seed, (uint32_t)i, 0, (uint32_t)step, (uint32_t)(step >> 32));
    uint128 x = block.word[0] + ((uint128)block.word[1] << 32);
    return (uint64_t)(x * limit >> 64);
}

uint64_t kz_replay_point_reference(int64_t i, uint64_t total, uint64_t r, int64_t batch) {
    return (uint64_t)(((uint128)i * total + r) / (uint128)batch);
}

void kz_replay_uniform_reference(uint64_t seed, uint64_t step, int64_t filled, int64_t batch,
                                 int64_t *slots) {
    for (int64_t i = 0; i < batch; i++)
        slots[i] =
            filled ? (int64_t)kz_replay_number_reference(seed, step, i, (uint64_t)filled) : -1;
}

/* The points never fall from one draw to the next, so one running prefix sum serves them all. */
void kz_replay_stratified_reference(uint64_t seed, uint64_t step, const uint32_t *priorities,
                                    int64_t capacity, int64_t batch, int64_t *slots,
                                    float *probabilities) {
    uint64_t total = 0, prefix = 0;
    for (int64_t slot = 0; slot < capacity; slot++)
        total += priorities[slot];
    for (int64_t i = 0, slot = -1; i < batch; i++) {
        uint64_t r = kz_replay_number_reference(seed, step, i, total);
        uint64_t point = kz_replay_point_reference(i, total, r, batch);
        while (total > 0 && prefix <= point)
            prefix += priorities[++slot];
        slots[i] = slot;
        probabilities[i] = total > 0 ? (float)((double)priorities[slot] / (double)total) : 0;
    }
}

static bool has_successor(const kz_replay_episodes *ring, int64_t slot, int64_t envs) {
    int64_t newer_rows = (ring->cursor - 1 - slot + ring->capacity) % ring->capacity;
    return envs <= newer_rows && (ring->filled == ring->capacity || slot + envs < ring->filled);
}

kz_replay_outcome kz_replay_return_reference(const kz_replay_episodes *ring, int64_t slot,
                                             int64_t steps, int64_t envs, double discount) {
    kz_replay_outcome sum = {.last = slot};
    if (slot < 0)
        return sum;
    for (sum.discount = 1;; sum.last = (sum.last + envs) % ring->capacity) {
        double reward = ring->reward[sum.last];
        sum.reward += sum.discount * reward;
        sum.magnitude += isfinite(reward) ? sum.discount * fabs(reward) : 0;
        sum.undiscounted += isfinite(reward) ? fabs(reward) : 0;
        sum.discount *= ring->terminated[sum.last] ? 0 : discount;
        if (++sum.taken == steps || ring->terminated[sum.last] || ring->truncated[sum.last] ||
            !has_successor(ring, sum.last, envs))
            return sum;
    }
}

double kz_replay_weight_reference(uint32_t priority, uint32_t least, double beta) {
    return pow(priority, -beta) / pow(least, -beta);
}

void kz_replay_tree_reference(const uint32_t *priorities, int64_t capacity, uint64_t *tree) {
    for (int64_t covered = 32; covered < capacity; covered *= 32) {
#pragma omp parallel for schedule(static) if (capacity > 1 << 21)
        for (int64_t first = 0; first < capacity; first += covered) {
            uint64_t sum = 0;
            for (int64_t slot = first; slot < first + covered && slot < capacity; slot++)
                sum += priorities[slot];
            tree[first / covered] = sum;
        }
        tree += (capacity + covered - 1) / covered;
    }
}
