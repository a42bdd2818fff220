/* The tree ops' reference, the arithmetic that their kernels use, and their entry points. */
#include "calls.h"

#include <kzoo/float16.h>
#include <tree/arithmetic.h>
#include <tree_reference.h>

/* Five rows of two columns. */
static const uint8_t cells[] = {0, 255, 1, 255, 32, 7, 7, 7, 8, 8};
static const kz_tree_bins bins = {cells, 1, 5};

static void the_reference_quantizes_known_values(void **state) {
    const float gradients[] = {-4, 0, 1, NAN, INFINITY, 0x1.000002p20F};
    assert_int_equal(kz_tree_exponent_reference(gradients, 3, 0, 30), 28);
    assert_int_equal(kz_tree_exponent_reference(gradients, 3, 1, 14), -7);
    assert_int_equal(kz_tree_exponent_reference(gradients, 2, 1, 30), 0);
    assert_int_equal(kz_tree_exponent_reference((float[]){0x1p-149F, 0}, 1, 0, 30), 127);
    assert_int_equal(kz_tree_fixed_reference(1.25F, 1), 2);
    assert_int_equal(kz_tree_fixed_reference(-1.75F, 1), -4);
    assert_int_equal(kz_tree_fixed_reference(NAN, 1), 0);
}

static void the_reference_sums_splits_and_walks_a_small_example(void **state) {
    const int16_t values[] = {1, 10, -2, 20, 3, 30, -4, 40, 5, 50};
    const uint32_t rows[] = {4, 3, 0, 1};
    kz_tree_total totals[KZ_TREE_MAX_BINS] = {0};
    kz_tree_histogram_reference(bins, 0, (kz_tree_gradients){.q16 = values}, rows, 4, totals);
    assert_true(totals[255].count == 2 && totals[255].exact[0] == -6 && totals[255].exact[1] == 60);
    assert_true(totals[1].count == 0 && totals[32].exact[0] == 5);
    assert_int_equal(kz_tree_sum_reference((kz_tree_gradients){.q16 = values}, rows, 4).exact[1],
                     120);

    /* Node 0 sends bin 255 of column 0 left, to node 1, which sends bin 7 of column 1 left. */
    const uint32_t masks[4 * KZ_TREE_MASK_WORDS] = {[7] = 1U << 31, [8] = 1 << 7};
    kz_tree_nodes nodes = {(uint32_t[]){0, 1, 0, 0}, masks, (uint32_t[]){1, 2, 3, 2, 2, 2, 3, 3}};
    uint32_t partitioned[4];
    assert_int_equal(kz_tree_partition_reference(bins, nodes, 0, rows, 4, partitioned), 2);
    assert_memory_equal(partitioned, ((uint32_t[]){3, 1, 4, 0}), sizeof partitioned);
    assert_int_equal(kz_tree_walk_reference(bins, nodes, 1, 1), 1);
    assert_int_equal(kz_tree_walk_reference(bins, nodes, 1, 9), 3);
    assert_int_equal(kz_tree_walk_reference(bins, nodes, 3, 9), 2);
    assert_int_equal(kz_tree_walk_reference(bins, nodes, 3, INT64_MAX), 2);

    uint8_t packed[5][3];
    kz_tree_pack_reference(bins, 5, 2, 3, packed[0]);
    assert_memory_equal(packed[3], ((uint8_t[]){255, 8, 0}), 3);
}

static void exponents_agree_with_the_reference_round_every_power_of_two(void **state) {
    for (uint32_t power = 0; power <= 0x7F800000; power += 1 << 23)
        for (uint32_t bits = power ? power - 1 : 0; bits <= power + 1; bits++)
            for (int width = 14; width <= 30; width += 16) {
                float row[] = {-kz_bits_float(bits), 0};
                int exponent = tree_exponent(tree_magnitude(row[0]), width);
                assert_int_equal(exponent, kz_tree_exponent_reference(row, 1, 0, width));
                int32_t fixed = tree_fixed(row[0], tree_power_of_two(exponent));
                assert_int_equal(fixed, kz_tree_fixed_reference(row[0], exponent));
                assert_true(fixed >= -(1 << width));
            }
}

static int32_t draw_value(int kind) {
    const int32_t kinds[] = {INT32_MIN, INT32_MAX, random_below(3) - 1, (int32_t)random_word()};
    return kinds[kind];
}

static void three_words_hold_two_exact_sums_until_a_flush(void **state) {
    for (int kinds = 0; kinds < 16; kinds++) {
        uint32_t low[2] = {0}, carries = 0;
        int64_t want[2] = {0};
        for (int row = 0; row < TREE_FLUSH_ROWS; row++) {
            int32_t values[] = {draw_value(kinds % 4), draw_value(kinds / 4)};
            carries += tree_carries(values[0], values[1], low[0], low[1]);
            for (int i = 0; i < 2; i++) {
                low[i] += (uint32_t)values[i];
                want[i] += values[i];
                assert_int_equal(tree_carried_sum(low[i], carries, i), want[i]);
            }
        }
    }
}

static void shares_hold_each_position_of_a_node_once(void **state) {
    enum { MOST = 3000 };
    for (int trial = 0; trial < 2000; trial++) {
        uint8_t seen[MOST] = {0};
        int rows = 1 + random_below(trial % 2 ? MOST : 40), bands = 1 + random_below(70);
        for (int from = 0, to; from < rows; from = to) {
            to = from + 1 + random_below(rows - from);
            tree_share share = tree_share_of(rows, from, to, bands);
            assert_true(fabs((double)share.count - (to - from)) < 8 * bands);
            for (uint32_t i = 0; i < share.count; i++) {
                assert_in_range(tree_share_position(share, i), 0, rows - 1);
                seen[tree_share_position(share, i)]++;
            }
        }
        for (int position = 0; position < rows; position++)
            assert_int_equal(seen[position], 1);
    }
    tree_share last = tree_share_of(UINT32_MAX, 1U << 31, UINT32_MAX, 64);
    assert_int_equal(tree_share_position(last, last.count - 1), UINT32_MAX - 1);
}

static void bad_arguments_are_refused_by_name(void **state) {
    uint32_t words[4] = {0};
    assert_args_refused(tree_quantize, "type must be", KZ_F32);
    assert_args_refused(tree_quantize, "exponents is NULL", KZ_I16);
    assert_args_refused(tree_pack, "columns is -1", 1, -1);
    assert_args_refused(tree_histogram, "type must be", KZ_F16);
    assert_args_refused(tree_histogram, "bin_count is 0, and must be from 1 to 256", KZ_I32);
    assert_args_refused(tree_histogram, "bin_count is 257", KZ_I32, .bin_count = 257);
    assert_args_refused(tree_leaf_sums, "rows is 4294967296", KZ_I32, KZ_TREE_MAX_ROWS + 1);
    assert_args_refused(tree_leaf_sums, "segments is NULL", KZ_I32, .nodes = 1);
    assert_args_refused(tree_partition, "columns is 0", 0);
    assert_args_refused(tree_copy, "target is NULL, or not aligned", 1, words, (char *)words + 5);
    assert_args_refused(tree_add, "nodes is 0", 0, 1);
    assert_args_refused(tree_add, "depth is -1", 0, 1, 1, -1);
    assert_int_equal(kz_tree_add(NULL, &on_cpu), KZ_BAD_INPUT);
    assert_int_equal(kz_tree_copy(&(kz_tree_copy_args){.size = 8}, &on_cpu), KZ_BAD_INPUT);
    assert_message("sizeof(kz_tree_copy_args)");
}

static void buffers_that_hold_nothing_may_be_null(void **state) {
    const uint32_t segments[2] = {0}, split[KZ_TREE_MASK_WORDS] = {0};
    uint32_t lefts = 7;
    kz_tree_partition_args partition = {
        sizeof partition, .columns = 1,           .nodes = 1,           .segments = segments,
        .masks = split,   .split_columns = split, .left_counts = &lefts};
    assert_int_equal(kz_tree_partition(&partition, &on_cpu), KZ_OK);
    assert_int_equal(lefts, 0);
    int64_t sums[2] = {7, 7};
    kz_tree_histogram_args histogram = {sizeof histogram, KZ_I16,         .columns = 1,
                                        .nodes = 1,       .bin_count = 1, .segments = segments,
                                        .histogram = sums};
    assert_int_equal(kz_tree_histogram(&histogram, &on_cpu), KZ_OK);
    assert_true(sums[0] == 0 && sums[1] == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_quantizes_known_values),
        cmocka_unit_test(the_reference_sums_splits_and_walks_a_small_example),
        cmocka_unit_test(exponents_agree_with_the_reference_round_every_power_of_two),
        cmocka_unit_test(three_words_hold_two_exact_sums_until_a_flush),
        cmocka_unit_test(shares_hold_each_position_of_a_node_once),
        cmocka_unit_test(bad_arguments_are_refused_by_name),
        cmocka_unit_test(buffers_that_hold_nothing_may_be_null)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
