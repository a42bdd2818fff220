/* Draws through libkzoo from a ring that is partly filled, and prints how often each slot came up
 * beside the weight that it should have. */
#include "replay_device.h"

#include <inttypes.h>

enum { CAPACITY = 1500, FILLED = 1100, DRAWS = 1 << 16, BLOCK_BYTES = 4 << 20 };

typedef struct {
    kz_replay_sample_args uniform;
    kz_replay_sample_prioritized_args prioritized;
} samplers;

static uint32_t priority_of(int slot) {
    return slot < FILLED && slot % 7 != 3 ? (uint32_t)(1 + slot % 10) * 400000000U : 0;
}

static kz_status set_up(kz_device *device, char *next, samplers *s) {
    kz_replay_ring ring = {CAPACITY, 1, 1, KZ_U8};
    ring.rows = carve_rows(&next, &ring, CAPACITY);
    kz_transitions rows = carve_rows(&next, &ring, DRAWS);
    int64_t *slots = carve(&next, sizeof(int64_t[DRAWS])), every_slot[CAPACITY];
    float *probabilities = carve(&next, sizeof(float[DRAWS]));
    uint32_t weights[CAPACITY], *updates = carve(&next, sizeof weights);
    uint32_t *priorities = carve(&next, sizeof weights);
    uint64_t *tree = carve(&next, 8 * kz_replay_tree_nodes(CAPACITY));
    *s = (samplers){
        {sizeof s->uniform, ring, 0, rows, slots, FILLED, .seed = 7},
        {sizeof s->prioritized, ring, 0, rows, slots, probabilities, priorities, tree, .seed = 7}};
    for (int slot = 0; slot < CAPACITY; slot++) {
        every_slot[slot] = slot;
        weights[slot] = priority_of(slot);
    }
    KZ_TRY(put(device, slots, every_slot, sizeof every_slot));
    KZ_TRY(put(device, updates, weights, sizeof weights));
    kz_replay_prioritize_args update = {sizeof update, CAPACITY,   CAPACITY, slots,
                                        updates,       priorities, tree};
    return kz_replay_prioritize(&update, &device->context);
}

static kz_status print_histogram(kz_device *device, samplers s, bool prioritized, int64_t batch) {
    static int64_t drawn[DRAWS];
    int64_t *slots = s.uniform.slots;
    s.uniform.batch = s.prioritized.batch = batch;
    for (int64_t step = 0; step < DRAWS / batch; step++) {
        s.uniform.step = s.prioritized.step = (uint64_t)step;
        s.uniform.slots = s.prioritized.slots = slots + step * batch;
        KZ_TRY(prioritized ? kz_replay_sample_prioritized(&s.prioritized, &device->context)
                           : kz_replay_sample(&s.uniform, &device->context));
    }
    KZ_TRY(get(device, drawn, slots, sizeof drawn));
    int counts[CAPACITY] = {0};
    for (int i = 0; i < DRAWS; i++) {
        if (drawn[i] < 0 || drawn[i] >= CAPACITY)
            return kz_fail(KZ_FAILED, "drew slot %" PRId64, drawn[i]);
        counts[drawn[i]]++;
    }
    printf("{\"prioritized\":%d,\"batch\":%" PRId64 ",\"slots\":[", prioritized, batch);
    for (int slot = 0; slot < CAPACITY; slot++)
        printf("%s[%d,%" PRIu32 "]", slot ? "," : "", counts[slot],
               prioritized ? priority_of(slot) : slot < FILLED);
    printf("]}\n");
    return KZ_OK;
}

static kz_status print_histograms(kz_device *device) {
    static const int64_t batches[] = {1, 256, DRAWS};
    void *block;
    samplers s;
    KZ_TRY(device->allocate(device, BLOCK_BYTES, &block));
    kz_status status = device->fill(device, kz_span(block, BLOCK_BYTES), 0);
    if (status == KZ_OK)
        status = set_up(device, block, &s);
    for (int i = 0; i < 2 * KZ_COUNT(batches) && status == KZ_OK; i++)
        status = print_histogram(device, s, i % 2, batches[i / 2]);
    device->release(device, block);
    return status;
}

int main(int argc, char **argv) {
    return run_on_device(argc, argv, print_histograms);
}
