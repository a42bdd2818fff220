#include "priorities.h"

#include "../tree.h"

#include <inttypes.h>
#include <replay_reference.h>
#include <stdlib.h>

const char *const kz_replay_value_kinds[] = {"typical", "sparse", "largest", "zero", "ties", NULL};

const char *const kz_replay_tree_cpu[] = {"capacity=128k batch=256,32k", NULL};

void kz_replay_add_tree(const kz_case *c, kz_layout *layout, kz_access access) {
    int64_t capacity = kz_integer(c, "capacity");
    kz_add_view(layout, (kz_view){"priorities", KZ_U32, KZ_SHAPE(capacity), access});
    kz_add_view(layout,
                (kz_view){"tree", KZ_U64, KZ_SHAPE(kz_replay_tree_nodes(capacity)), access});
}

int64_t kz_replay_path_bytes(const kz_case *c, int64_t slots, bool adjacent) {
    int64_t span = adjacent ? slots : kz_max(kz_replay_case_size(c), slots), bytes = 0;
    for (int level = 0; slots > 0 && level <= replay_top_level(kz_integer(c, "capacity")); level++)
        bytes += (level ? 8 : 4) * kz_min(slots, replay_level_size(span, level));
    return bytes;
}

int64_t kz_replay_tree_bytes(const kz_case *c) {
    return 8 * kz_replay_tree_nodes(kz_integer(c, "capacity"));
}

/* Typical priorities spread over 16 octaves, and one in 16 is 0. Sparse ones have so small a total
 * that points fall on the ends of intervals, next to whole subtrees of zeros. */
static uint32_t priority_from(uint32_t bits, int64_t kind) {
    switch (kind) {
    case TYPICAL:
        return (bits & 0xF0) ? bits >> (bits & 15) : 0;
    case SPARSE:
        return (bits & 63) ? 0 : 1 + (bits >> 6) % 3;
    case LARGEST:
        return UINT32_MAX - (bits & 1);
    case TIES:
        return bits >> 1;
    default:
        return 0;
    }
}

void kz_replay_fill_priorities(const kz_case *c, const kz_buffers *inputs, const char *name,
                               int64_t filled) {
    kz_fill_bits(inputs, name, c->seed);
    uint32_t *values = kz_data(inputs, name);
    int64_t count = kz_view_of(inputs, name)->count, kind = kz_integer(c, "values");
#pragma omp parallel for schedule(static) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        values[i] = i < filled ? priority_from(values[i], kind) : 0;
}

void kz_replay_sum_tree(const kz_case *c, const kz_buffers *inputs) {
    if (!kz_is_supplied(inputs, "tree"))
        kz_replay_tree_reference(kz_data(inputs, "priorities"), kz_integer(c, "capacity"),
                                 kz_data(inputs, "tree"));
}

kz_status kz_replay_admit_tree(const kz_case *c, const kz_buffers *inputs) {
    int64_t nodes = kz_view_of(inputs, "tree")->count;
    const uint64_t *tree = kz_data(inputs, "tree");
    uint64_t *sums = calloc((size_t)nodes + 1, sizeof *sums);
    if (!sums)
        return kz_case_out_of_memory();
    kz_replay_tree_reference(kz_data(inputs, "priorities"), kz_integer(c, "capacity"), sums);
    kz_status status = KZ_OK;
    for (int64_t i = 0; i < nodes && status == KZ_OK; i++)
        if (tree[i] != sums[i])
            status = kz_fail(KZ_BAD_INPUT,
                             "tree[%" PRId64 "] is %" PRIu64 ", but its priorities sum to %" PRIu64,
                             i, tree[i], sums[i]);
    free(sums);
    return status;
}
