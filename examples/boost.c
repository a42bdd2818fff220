/* Trains boosted trees on made-up rows with missing values, and tests them on held-out rows.
 *
 *     cc boost.c $(pkg-config --cflags --libs kzoo) -lm
 *     nvcc -DON_GPU boost.c $(pkg-config --cflags --libs kzoo)
 *
 * On a GPU it captures one round in a graph, and replays that for each tree. Both programs print
 * the same numbers. */
#include <kzoo/context.h>
#include <kzoo/tree.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 20000, COLUMNS = 8, BIN_COUNT = 256, CUTS = BIN_COUNT - 2, DEPTH = 5, ROUNDS = 40 };

static kz_context context = {.size = sizeof context};

static void must(bool succeeded, const char *why) {
    if (!succeeded) {
        fprintf(stderr, "%s\n", why);
        exit(1);
    }
}

static void kzoo(kz_status status) {
    must(status == KZ_OK, kz_message());
}

/* ---- The device. Its memory lasts as long as the program. ---- */

#ifdef ON_GPU
#include <cuda_runtime_api.h>

static void cuda(cudaError_t error) {
    must(error == cudaSuccess, cudaGetErrorString(error));
}

static void open_device(void) {
    cudaStream_t stream;
    context.device = KZ_DEVICE_CUDA;
    kzoo(kz_complete_context(&context));
    cuda(cudaStreamCreate(&stream));
    context.stream = stream;
}

static void *allocate(size_t bytes) {
    void *memory;
    cuda(cudaMalloc(&memory, bytes));
    return memory;
}

static void copy(void *target, const void *source, size_t bytes) {
    cuda(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, context.stream));
    cuda(cudaStreamSynchronize(context.stream));
}

static void run_round(const kz_tree_round_args *round) {
    static cudaGraphExec_t captured;
    if (!captured) {
        cudaGraph_t graph;
        cuda(cudaStreamBeginCapture(context.stream, cudaStreamCaptureModeGlobal));
        kzoo(kz_tree_round(round, &context));
        cuda(cudaStreamEndCapture(context.stream, &graph));
        cuda(cudaGraphInstantiateWithFlags(&captured, graph, 0));
    }
    cuda(cudaGraphLaunch(captured, context.stream));
}
#else
static void open_device(void) {
    kzoo(kz_complete_context(&context));
}

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(256, (bytes / 256 + 1) * 256);
    must(memory, "out of memory");
    return memory;
}

static void copy(void *target, const void *source, size_t bytes) {
    memcpy(target, source, bytes);
}

static void run_round(const kz_tree_round_args *round) {
    kzoo(kz_tree_round(round, &context));
}
#endif

static void *upload(const void *source, size_t bytes) {
    void *memory = allocate(bytes);
    copy(memory, source, bytes);
    return memory;
}

/* ---- The rows ---- */

typedef struct {
    float labels[ROWS]; /* on the host; the others are on the device */
    uint8_t *bins;
    float *scores;
} sample;

static float uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) / (1 << 24);
}

/* The features are uniform, so even cuts suit them. For real data, take each column's quantiles. */
static void make_sample(sample *s) {
    static float features[COLUMNS][ROWS], cuts[COLUMNS][CUTS], zeros[ROWS];
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++)
            features[column][row] = uniform();
        float noise = 0.4F * (uniform() - 0.5F);
        float signal = features[0][row] + features[1][row] * features[2][row];
        s->labels[row] = signal + noise > 0.75F ? 1.0F : 0.0F;
        if (features[0][row] < 0.1F)
            features[0][row] = NAN;
    }
    for (int column = 0; column < COLUMNS; column++)
        for (int i = 0; i < CUTS; i++)
            cuts[column][i] = (float)(i + 1) / (CUTS + 1);

    s->bins = allocate(COLUMNS * ROWS);
    s->scores = upload(zeros, sizeof zeros);
    kz_tree_bin_args bin = {.size = sizeof bin,
                            .rows = ROWS,
                            .columns = COLUMNS,
                            .bin_count = BIN_COUNT,
                            .features = upload(features, sizeof features),
                            .cuts = upload(cuts, sizeof cuts),
                            .bins = s->bins};
    kzoo(kz_tree_bin(&bin, &context));
}

static double loss_of(const sample *s) {
    static float scores[ROWS];
    double loss = 0;
    copy(scores, s->scores, sizeof scores);
    for (int row = 0; row < ROWS; row++)
        loss += log1p(exp((s->labels[row] > 0 ? -1.0 : 1.0) * scores[row]));
    return loss / ROWS;
}

/* ---- Training ---- */

int main(void) {
    static sample training, held_out;
    open_device();
    make_sample(&training);
    make_sample(&held_out);

    uint8_t *packed = allocate(ROWS * kz_tree_row_stride(COLUMNS));
    kz_tree_pack_args pack = {sizeof pack, ROWS, COLUMNS, training.bins, packed};
    kzoo(kz_tree_pack(&pack, &context));

    /* Each round overwrites this tree. To keep the model, copy it after each. */
    int64_t nodes = kz_tree_node_count(DEPTH);
    kz_tree tree = {.split_columns = allocate(nodes * sizeof(uint32_t)),
                    .masks = allocate(nodes * KZ_TREE_MASK_WORDS * sizeof(uint32_t)),
                    .children = allocate(nodes * 2 * sizeof(uint32_t)),
                    .node_values = allocate(nodes * sizeof(float)),
                    .gains = allocate(nodes * sizeof(double)),
                    .sums = allocate(nodes * 2 * sizeof(int64_t))};
    kz_tree_round_args round = {.size = sizeof round,
                                .type = KZ_I32,
                                .loss = KZ_TREE_LOGISTIC,
                                .data = {ROWS, COLUMNS, BIN_COUNT, training.bins, packed},
                                .depth = DEPTH,
                                .settings = {.lambda = 1, .gamma = 0, .min_child_weight = 1},
                                .learning_rate = 0.2,
                                .labels = upload(training.labels, sizeof training.labels),
                                .scores = training.scores,
                                .tree = tree,
                                .exponents = allocate(2 * sizeof(int32_t)),
                                .bad_row = allocate(sizeof(int64_t))};
    kz_tree_add_args predict = {.size = sizeof predict,
                                .rows = ROWS,
                                .columns = COLUMNS,
                                .nodes = nodes,
                                .depth = DEPTH,
                                .bins = held_out.bins,
                                .split_columns = tree.split_columns,
                                .masks = tree.masks,
                                .children = tree.children,
                                .node_values = tree.node_values,
                                .scores = held_out.scores};
    kzoo(kz_dispatch_workspace("tree_round", &round, &context, &context.workspace_bytes));
    context.workspace = allocate(context.workspace_bytes);

    for (int trees = 1; trees <= ROUNDS; trees++) {
        run_round(&round);
        kzoo(kz_tree_add(&predict, &context));
        if (trees % 10 == 0)
            printf("%d trees: training loss %.9f, held-out loss %.9f\n", trees, loss_of(&training),
                   loss_of(&held_out));
    }
    int64_t bad_row;
    copy(&bad_row, round.bad_row, sizeof bad_row);
    must(bad_row < 0, "a row's label or score is not finite");
    return 0;
}
