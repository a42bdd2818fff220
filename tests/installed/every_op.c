/* Calls every op through the installed headers, on cases small enough to work out by hand, and
 * prints each one's name. With ON_GPU defined it runs there, on a stream of its own.
 *
 * `every_op newer` poses as a caller that was built against longer structs. */
#include <kzoo/context.h>
#include <kzoo/hs.h>
#include <kzoo/replay.h>
#include <kzoo/svd.h>
#include <kzoo/swiglu.h>
#include <kzoo/tree.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(truth) expect(truth, #truth, __LINE__)

static void expect(bool truth, const char *text, int line) {
    if (!truth) {
        fprintf(stderr, "line %d: %s; last message: %s\n", line, text, kz_message());
        exit(1);
    }
}

static kz_context context = {.size = sizeof context};
static size_t growth;

#ifdef ON_GPU
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

static void open_device(void) {
    context.device = KZ_DEVICE_CUDA;
    EXPECT(cudaStreamCreateWithFlags((cudaStream_t *)&context.stream, cudaStreamNonBlocking) == 0);
    EXPECT(cublasCreate((cublasHandle_t *)&context.cublas) == 0);
    EXPECT(cublasSetStream(context.cublas, context.stream) == 0);
}

static void *allocate(size_t bytes) {
    void *memory;
    EXPECT(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal) == 0);
    return memory;
}

static void finish(void) {
    EXPECT(cudaStreamSynchronize(context.stream) == 0);
}
#else
static void open_device(void) {}

static void *allocate(size_t bytes) {
    return aligned_alloc(256, bytes);
}

static void finish(void) {}
#endif

/* Zeros, from memory that both the host and the device can reach. */
static void *zeros(size_t bytes) {
    enum { ARENA = 1 << 26 };
    static char *arena;
    static size_t used;
    if (!arena)
        arena = allocate(ARENA);
    EXPECT(arena && used + bytes <= ARENA);
    void *start = memset(arena + used, 0, bytes);
    used += (bytes + 255) / 256 * 256;
    return start;
}

#define ZEROS(type, count) ((type *)zeros((count) * sizeof(type)))
#define ARRAY(type, ...)                                                                           \
    ((type *)memcpy(zeros(sizeof((type[]){__VA_ARGS__})), (type[]){__VA_ARGS__},                   \
                    sizeof((type[]){__VA_ARGS__})))
#define HOLDS(data, type, ...)                                                                     \
    EXPECT(memcmp((const void *)(data), (const void *)(type[]){__VA_ARGS__},                       \
                  sizeof((type[]){__VA_ARGS__})) == 0)
#define NEAR(got, want) EXPECT(fabs((double)(got) - (want)) < 1e-4)

static void give_workspace(const char *op, const void *args) {
    EXPECT(kz_dispatch_workspace(op, args, &context, &context.workspace_bytes) == KZ_OK);
    context.workspace = zeros((size_t)context.workspace_bytes);
    puts(op);
}

/* A struct that is too short is refused, and so is one that sets a field from a later release. */
#define CALL(op, ...)                                                                              \
    do {                                                                                           \
        struct {                                                                                   \
            kz_##op##_args args;                                                                   \
            int64_t later;                                                                         \
        } call = {{.size = sizeof call, __VA_ARGS__}};                                             \
        give_workspace(#op, &call.args);                                                           \
        call.later = 1;                                                                            \
        EXPECT(kz_##op(&call.args, &context) == KZ_BAD_INPUT);                                     \
        call.later = 0;                                                                            \
        call.args.size = 2 * sizeof(size_t);                                                       \
        EXPECT(kz_##op(&call.args, &context) == KZ_BAD_INPUT);                                     \
        call.args.size = sizeof call.args + growth;                                                \
        EXPECT(kz_##op(&call.args, &context) == KZ_OK);                                            \
        finish();                                                                                  \
    } while (0)

static void swiglu(void) {
    float *a = ARRAY(float, 1), *b = ARRAY(float, 2), *out = ZEROS(float, 3);
    CALL(swiglu_fwd, KZ_F32, 1, 1, a, b, out, 1, 1, 1);
    CALL(swiglu_bwd, KZ_F32, 1, 1, ARRAY(float, 1), a, b, out + 1, out + 2, 1, 1, 1, 1, 1);
    NEAR(out[0], 1.46212);
    NEAR(out[1], 1.85534);
    NEAR(out[2], 0.73106);

    /* Under a limit of 64 and with the 1, the pairs give c = 64 * 14 and 64 * -1. */
    float *pairs = ARRAY(float, 99, 13, 64, -2), *scale = ZEROS(float, 1);
    uint8_t *codes = ZEROS(uint8_t, 2);
    CALL(swiglu_quant, KZ_F32, 1, 2, pairs, pairs + 1, codes, scale, 4, 4, 2, 1, 1.702F, 64, 1, 1,
         128);
    NEAR(*scale, 2);
    HOLDS(codes, uint8_t, 0x7E, 0xE0);
}

static void svd(void) {
    float *s = ZEROS(float, 2);
    CALL(svd, 3, 2, 2, ARRAY(float, 3, 0, 0, -4, 0, 0), ZEROS(float, 6), s, ZEROS(float, 4),
         KZ_SVD_AUTO, KZ_SVD_AUTO);
    NEAR(s[0], 4);
    NEAR(s[1], 3);
}

/* Three rows in one node, and one column. Bin 0 goes left. */
static void tree(void) {
    uint8_t *bins = ARRAY(uint8_t, 1, 0, 1), *packed = ZEROS(uint8_t, 48);
    uint32_t *rows = ARRAY(uint32_t, 0, 1, 2), *node = ARRAY(uint32_t, 0, 3);
    uint32_t *columns = ZEROS(uint32_t, 3), *masks = ZEROS(uint32_t, 24);
    uint32_t *parted = ZEROS(uint32_t, 3), *left = ZEROS(uint32_t, 1);
    int16_t *fixed = ZEROS(int16_t, 6);
    int64_t *histogram = ZEROS(int64_t, 4), *sums = ZEROS(int64_t, 2);
    float *scores = ARRAY(float, 1, 2, 3);
    masks[0] = 1;
    CALL(tree_quantize, KZ_I16, 3, ARRAY(float, 1, 1, -0.5F, 1, 0.25F, 1), fixed, ZEROS(int32_t, 2),
         ZEROS(uint32_t, 1));
    HOLDS(fixed, int16_t, 16384, 16384, -8192, 16384, 4096, 16384);
    CALL(tree_pack, 3, 1, bins, packed);
    EXPECT(packed[0] == 1 && packed[16] == 0 && packed[32] == 1);
    CALL(tree_histogram, KZ_I16, KZ_TREE_BY_ROW, 3, 1, 2, 1, packed, fixed, rows, node, histogram);
    HOLDS(histogram, int64_t, -8192, 16384, 20480, 32768);
    CALL(tree_leaf_sums, KZ_I16, 3, 1, fixed, rows, node, sums);
    HOLDS(sums, int64_t, 12288, 49152);
    CALL(tree_partition, 3, 1, 1, bins, rows, node, columns, masks, parted, left);
    EXPECT(left[0] == 1);
    CALL(tree_copy, 3, parted, rows);
    HOLDS(rows, uint32_t, 1, 0, 2);
    CALL(tree_add, 3, 1, 3, 1, bins, columns, masks, ARRAY(uint32_t, 1, 2, 1, 1, 2, 2),
         ARRAY(float, 0, 10, 20), scores);
    EXPECT(scores[0] == 21 && scores[1] == 12 && scores[2] == 23);
}

/* Three rows, of which the last is missing and belongs with the first. */
static void training(void) {
    uint8_t *bins = ZEROS(uint8_t, 3), *packed = ZEROS(uint8_t, 48);
    kz_tree_data data = {3, 1, 3, bins, packed};
    kz_tree t = {ZEROS(uint32_t, 3), ZEROS(uint32_t, 24), ZEROS(uint32_t, 6),
                 ZEROS(float, 3),    ZEROS(double, 3),    ZEROS(int64_t, 6)};
    int32_t *exponents = ZEROS(int32_t, 2);
    int64_t *bad_row = ZEROS(int64_t, 1);
    float *scores = ZEROS(float, 3);
    CALL(tree_bin, 3, 1, 3, ARRAY(float, 1, 2, NAN), ARRAY(float, 2), bins);
    HOLDS(bins, uint8_t, 0, 1, 2);
    packed[16] = 1;
    packed[32] = 2;
    CALL(tree_split, 1, 1, 3, {0, 0, 1}, ARRAY(int64_t, -2, 1, 1, 1, -2, 1), exponents,
         t.split_columns, t.masks, t.gains, t.sums);
    EXPECT(t.masks[0] == 5 && t.gains[0] == 6);
    CALL(tree_grow, KZ_I32, data, 1, {0, 0, 1}, 1, ARRAY(int32_t, -2, 1, 1, 1, -2, 1), exponents,
         t);
    HOLDS(t.node_values, float, 1, 2, -1);
    CALL(tree_round, KZ_I32, KZ_TREE_SQUARED, data, 1, {0, 0, 1}, 0.5, ARRAY(float, 2, -1, 2), NULL,
         scores, t, exponents, bad_row);
    EXPECT(scores[0] == 1 && scores[1] == -0.5F && scores[2] == 1 && *bad_row == -1);
}

/* One cell, whose lines fire in all four slots. */
static void hs(void) {
    uint32_t *x = ZEROS(uint32_t, 1), *d = ZEROS(uint32_t, 1);
    float *one = ARRAY(float, 1), *step = ARRAY(float, 0.125F), *w = ZEROS(float, 1);
    CALL(hs_pulses, 1, 1, 1, 4, .lr = 1, .dw_min = 0.125F, .x = one, .d = one, .x_pulses = x,
         .d_pulses = d);
    EXPECT(x[0] == 0x1E && d[0] == 0x1E);
    CALL(hs_update, 1, 1, 1, 4, .decay = 1, .dw_min = 0.125F, .x_pulses = x, .d_pulses = d,
         .step_up = step, .step_down = step, .w_min = ARRAY(float, -1), .w_max = one, .w = w);
    NEAR(w[0], -0.5);
}

static kz_transitions two_rows(float first_reward, float second_reward) {
    return (kz_transitions){ZEROS(float, 2),   ZEROS(float, 2),
                            ZEROS(float, 2),   ARRAY(float, first_reward, second_reward),
                            ZEROS(uint8_t, 2), ZEROS(uint8_t, 2)};
}

/* Each draw has one slot to take. */
static void replay(void) {
    kz_replay_ring ring = {2, 1, 1, KZ_F32, two_rows(0, 0)};
    kz_transitions drawn = two_rows(0, 0);
    int64_t *slots = ZEROS(int64_t, 1);
    uint32_t *priorities = ZEROS(uint32_t, 2);
    float *probability = ZEROS(float, 1);
    CALL(replay_append, ring, 2, two_rows(5, 7), .cursor = 1);
    CALL(replay_sample, ring, 1, drawn, slots, .filled = 1);
    EXPECT(slots[0] == 0 && drawn.reward[0] == 7);
    CALL(replay_prioritize, 2, 1, ARRAY(int64_t, 1), ARRAY(uint32_t, 9), priorities);
    CALL(replay_sample_prioritized, ring, 1, drawn, slots, probability, priorities);
    EXPECT(slots[0] == 1 && drawn.reward[0] == 5 && probability[0] == 1);
}

int main(int argc, char **argv) {
    growth = argc > 1 && strcmp(argv[1], "newer") == 0 ? sizeof(int64_t) : 0;
    open_device();
    EXPECT(kz_complete_context(NULL) == KZ_BAD_INPUT);
    EXPECT(kz_complete_context(&(kz_context){0}) == KZ_BAD_INPUT);
    EXPECT(kz_complete_context(&context) == KZ_OK && context.multiprocessors > 0);
    swiglu();
    svd();
    tree();
    training();
    hs();
    replay();
    return 0;
}
