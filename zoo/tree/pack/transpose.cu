/* Transposes 4 x 4 bytes in registers, and puts the rows in order in shared memory.
 *
 * A warp takes 128 rows of 16 or 32 columns. A lane loads one word of each column, which is four
 * rows, and has all of those loads in flight at once. Its packed rows would be scattered stores, so
 * the warp trades them through shared memory, and writes 16 consecutive bytes a lane. The limit is
 * the bandwidth of memory. */
#include "../device.cuh"

namespace {

constexpr int WARPS = 4, TILE_ROWS = 4 * WARP;

/* Byte j of word i becomes byte i of word j. */
__device__ void transpose(uint32_t *w) {
    uint32_t low01 = __byte_perm(w[0], w[1], 0x5140), high01 = __byte_perm(w[0], w[1], 0x7362);
    uint32_t low23 = __byte_perm(w[2], w[3], 0x5140), high23 = __byte_perm(w[2], w[3], 0x7362);
    w[0] = __byte_perm(low01, low23, 0x5410);
    w[1] = __byte_perm(low01, low23, 0x7632);
    w[2] = __byte_perm(high01, high23, 0x5410);
    w[3] = __byte_perm(high01, high23, 0x7632);
}

/* The warp loads the 33 aligned words round its rows of each column, which must all lie inside that
 * column: 32 together, and the last by the lane of the column's number. */
template <int WIDTH>
__device__ void load_unaligned(const uint8_t *tile, int64_t rows, int columns,
                               uint32_t (&words)[WIDTH]) {
    auto shift = [&](int column) { return unsigned(uintptr_t(tile) + column * rows) % 4; };
    auto load = [&](int column, int word) {
        const uint8_t *start = tile + column * rows - shift(column);
        return column < columns ? reinterpret_cast<const uint32_t *>(start)[word] : 0;
    };
    int lane = lane_index();
    uint32_t lasts = load(lane, WARP);
#pragma unroll
    for (int column = 0; column < WIDTH; column++)
        words[column] = load(column, lane);
#pragma unroll
    for (int column = 0; column < WIDTH; column++) {
        uint32_t next = __shfl_down_sync(ALL_LANES, words[column], 1);
        uint32_t last = __shfl_sync(ALL_LANES, lasts, column);
        words[column] =
            __funnelshift_r(words[column], lane == WARP - 1 ? last : next, 8 * shift(column));
    }
}

__device__ uint32_t load_bytes(const uint8_t *at, int64_t count) {
    uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word |= i < count ? uint32_t(at[i]) << 8 * i : 0;
    return word;
}

/* Where a tile's 16-byte piece lies in shared memory, so that neither side has bank conflicts. */
__device__ int swizzled(int piece) {
    return piece ^ (piece >> 3 & 7);
}

/* Neighbouring lanes store neighbouring units, however narrow the output's alignment makes them. */
template <int WIDTH, typename Unit>
__device__ void store_tile(const uint4 *tile, int rows, uint8_t *to, int64_t stride) {
    constexpr int SIZE = sizeof(Unit), STEP = WARP * SIZE;
#pragma unroll 8
    for (int first = 0; first < TILE_ROWS * WIDTH; first += STEP) {
        unsigned byte = first + lane_index() * SIZE, row = byte / WIDTH;
        auto piece = reinterpret_cast<const Unit *>(tile + swizzled(int(byte / 16)));
        if (int(row) < rows)
            *reinterpret_cast<Unit *>(to + row * stride + byte % WIDTH) = piece[byte % 16 / SIZE];
    }
}

template <int WIDTH, bool ALIGNED>
__global__ void __launch_bounds__(WARPS *WARP)
    tree_pack_transpose(kz_tree_pack_args args, unsigned groups) {
    constexpr int PIECES = WIDTH / 16; /* in a row */
    __shared__ uint4 tiles[WARPS][TILE_ROWS * PIECES];
    int64_t first_row = (int64_t(blockIdx.x / groups) * WARPS + warp_index()) * TILE_ROWS;
    int64_t first_column = int64_t(blockIdx.x % groups) * WIDTH;
    if (first_row >= args.rows)
        return;

    int lane = lane_index(), columns = int(kz_min(args.columns - first_column, WIDTH));
    int64_t row = first_row + int64_t(4) * lane;
    uint32_t words[WIDTH];
    auto load_columns = [&](auto load) {
        const uint8_t *at = args.bins + first_column * args.rows + row;
#pragma unroll
        for (int column = 0; column < WIDTH; column++, at += args.rows)
            words[column] = column < columns ? load(at) : 0;
    };
    if constexpr (ALIGNED) {
        columns = row < args.rows ? columns : 0;
        load_columns([](const uint8_t *at) { return *reinterpret_cast<const uint32_t *>(at); });
    } else if (first_row > 0 && first_row + TILE_ROWS + 4 <= args.rows) {
        load_unaligned(args.bins + first_column * args.rows + first_row, args.rows, columns, words);
    } else {
        load_columns([&](const uint8_t *at) { return load_bytes(at, args.rows - row); });
    }

    uint4 *tile = tiles[warp_index()];
#pragma unroll
    for (int column = 0; column < WIDTH; column += 4)
        transpose(words + column);
#pragma unroll
    for (int i = 0; i < 4 * PIECES; i++) {
        int w = i % PIECES * 16 + i / PIECES;
        tile[swizzled(lane * 4 * PIECES + i)] = {words[w], words[w + 4], words[w + 8],
                                                 words[w + 12]};
    }
    __syncwarp();
    int64_t stride = int64_t(groups) * WIDTH;
    uint8_t *to = args.packed + first_row * stride + first_column;
    int rows = int(kz_min(args.rows - first_row, TILE_ROWS));
    if (is_aligned(to, sizeof(uint4)))
        store_tile<WIDTH, uint4>(tile, rows, to, stride);
    else if (is_aligned(to, sizeof(uint32_t)))
        store_tile<WIDTH, uint32_t>(tile, rows, to, stride);
    else
        store_tile<WIDTH, uint8_t>(tile, rows, to, stride);
}

/* Neighbouring blocks take the same rows, so that L2 joins their sectors into whole lines. */
template <int WIDTH>
kz_status launch(const kz_tree_pack_args *args, const kz_context *context) {
    int64_t groups = kz_tree_row_stride(args->columns) / WIDTH;
    auto blocks = unsigned(groups * kz_divide_up(args->rows, WARPS * TILE_ROWS));
    auto kernel = is_aligned(args->bins, 4) && args->rows % 4 == 0
                      ? tree_pack_transpose<WIDTH, true>
                      : tree_pack_transpose<WIDTH, false>;
    kernel<<<blocks, WARPS * WARP, 0, kz_stream(context)>>>(*args, unsigned(groups));
    return kz_launched();
}

kz_status run(const kz_tree_pack_args *args, const kz_context *context) {
    if (args->rows == 0)
        return KZ_OK;
    return args->columns <= 16 ? launch<16>(args, context) : launch<32>(args, context);
}

} // namespace

KZ_VARIANT(tree_pack, transpose, .role = KZ_TUNED,
           .idea = "words transposed in registers, rows ordered in shared memory", .run = run,
           .deterministic = true);
