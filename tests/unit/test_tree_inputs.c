/* The tree ops' generated inputs are what their axes say, and bad inputs are refused by name. */
#include "unit.h"

#include "cases/case.h"

#include <kzoo/harness.h>
#include <math.h>
#include <stdlib.h>
#include <tree/tree.h>

static kz_case c;
static kz_layout layout;
static kz_buffers inputs = {&layout};

static int release(void **state) {
    for (int i = 0; i < KZ_MAX_VIEWS; i++) {
        free(inputs.data[i]);
        inputs.data[i] = NULL;
    }
    return 0;
}

/* `axes` holds names and values in turn. */
static void generate(const char *op, const char *const *axes) {
    release(NULL);
    assert_int_equal(kz_default_case(kz_find_op(&kz_zoo, op), 1, &c), KZ_OK);
    for (kz_value_list list; *axes; axes += 2) {
        int axis = kz_axis_index(c.op, axes[0]);
        assert_int_equal(kz_parse_values(kz_axis_at(c.op, axis), axes[1], &list), KZ_OK);
        c.values[axis] = list.values[0];
    }
    assert_int_equal(kz_case_layout(&c, &layout), KZ_OK);
    for (int i = 0; i < layout.view_count; i++)
        inputs.data[i] = malloc((size_t)kz_view_bytes(&layout.views[i]) + 1);
    assert_int_equal(c.op->generate(&c, &inputs), KZ_OK);
    assert_int_equal(c.op->admit(&c, &inputs), KZ_OK);
}

#define GENERATE(op, ...) generate(op, (const char *[]){__VA_ARGS__, NULL})

static uint32_t *words(const char *name) {
    return kz_data(&inputs, name);
}

static void assert_refused(const char *message) {
    assert_int_equal(c.op->admit(&c, &inputs), KZ_BAD_INPUT);
    assert_string_equal(kz_message(), message);
}

static void skew_sets_the_share_of_the_fullest_bin(void **state) {
    const char *skews[] = {"uniform", "heavy", "total"};
    const double shares[] = {1 / 7.0, 0.9 + 0.1 / 7, 1};
    for (int skew = 0; skew < 3; skew++) {
        GENERATE("tree_histogram", "rows", "20000", "bin_count", "7", "skew", skews[skew]);
        const uint8_t (*bins)[32] = kz_data(&inputs, "bins");
        for (int column = 0; column < 28; column++) {
            int64_t counts[7] = {0}, fullest = 0, emptiest = 20000;
            for (int row = 0; row < 20000; row++)
                counts[bins[row][column]]++;
            for (int bin = 0; bin < 7; bin++) {
                fullest = kz_max(fullest, counts[bin]);
                emptiest = kz_min(emptiest, counts[bin]);
            }
            assert_near((double)fullest / 20000, shares[skew], 0.015);
            assert_near((double)emptiest / 20000, (1 - shares[skew]) / 6, 0.015);
        }
    }
}

static void orders_are_permutations_of_their_kind(void **state) {
    const char *orders[] = {"root", "split", "shuffled"};
    for (int order = 0; order < 3; order++) {
        GENERATE("tree_leaf_sums", "rows", "5000", "nodes", "8", "order", orders[order]);
        const uint32_t *ids = words("partition"), *segments = words("segments");
        uint8_t seen[5000] = {0};
        int moved = 0, descents = 0, covered = 0;
        for (int64_t node = 0; node < 8; node++)
            for (uint32_t i = 0, at = segments[2 * node]; i < segments[2 * node + 1]; i++, at++) {
                covered += !seen[ids[at]]++;
                moved += ids[at] != at;
                descents += i > 0 && ids[at] < ids[at - 1];
            }
        assert_int_equal(covered, 5000);
        assert_true(order == 0 ? moved == 0 : moved > 4900);
        assert_true(order == 2 ? descents > 2000 : descents == 0);
        assert_true(segments[1] > segments[15] * 3 / 2);
    }
}

static void a_ragged_level_has_gaps_and_tiny_nodes_out_of_order(void **state) {
    GENERATE("tree_leaf_sums", "rows", "5000", "nodes", "4", "cover", "ragged");
    const uint32_t *segments = words("segments");
    assert_true(segments[3] == 1 && segments[5] == 0 && segments[7] > 1000);
    assert_true(segments[6] > 0 && segments[6] < segments[0] && segments[0] + segments[1] < 5000);
}

static void no_cover_holds_fewer_rows_than_the_cost_counts(void **state) {
    const char *covers[] = {"full", "ragged", "backward", "prefix"};
    const char *levels[] = {"0", "1", "2", "3", "4", "33", "9000"};
    for (int cover = 0; cover < KZ_COUNT(covers); cover++)
        for (int level = 0; level < KZ_COUNT(levels); level++) {
            GENERATE("tree_leaf_sums", "rows", "5000", "nodes", levels[level], "cover",
                     covers[cover], "order", "repeated");
            const uint32_t *ids = words("partition"), *segments = words("segments");
            uint8_t seen[5000] = {0};
            int64_t nodes = kz_integer(&c, "nodes"), bytes = 24 * nodes;
            for (int64_t node = 0; node < nodes; node++)
                for (uint32_t i = 0; i < segments[2 * node + 1]; i++)
                    bytes += seen[ids[segments[2 * node] + i]]++ ? 4 : 4 + 8;
            assert_in_range(c.op->cost(&c).bytes, bytes / 4, bytes);
        }
}

/* The premise of tree.h's second rule, with q = 2^-40. */
static void a_probe_has_every_row_and_stays_within_24_bits(void **state) {
    const char *sizes[] = {"33", "34", "35", "2049", "70001"}, *orders[] = {"root", "repeated"};
    for (int i = 0; i < 2 * KZ_COUNT(sizes); i++) {
        GENERATE("tree_histogram", "rows", sizes[i / 2], "order", orders[i % 2], "columns", "1",
                 "values", "f32", "skew", "total");
        c.probe = 1;
        assert_int_equal(c.op->generate(&c, &inputs), KZ_OK);
        const float (*values)[2] = kz_data(&inputs, "gradients");
        const uint32_t *ids = words("partition");
        for (int which = 0; which < 2; which++) {
            double totals[2] = {0}, longest = 0;
            for (int64_t at = 0, rows = kz_integer(&c, "rows"); at < rows; at++) {
                double units = values[ids[at]][which] * 0x1p40;
                assert_true(units != 0 && units == floor(units));
                totals[units < 0] += fabs(units);
                longest = fmod(units, 2) != 0 ? fmax(longest, fabs(units)) : longest;
            }
            assert_true(totals[0] < 0x1p24 && totals[1] < 0x1p24);
            assert_true(longest > (i % 2 ? 0x1p22 : 0x1p23));
        }
        c.probe = 2;
        assert_int_equal(c.op->generate(&c, &inputs), KZ_UNSUPPORTED);
    }
}

static void the_first_bad_bin_is_named(void **state) {
    const char *ops[] = {"tree_pack", "tree_partition", "tree_add"};
    for (int i = 0; i < KZ_COUNT(ops); i++) {
        GENERATE(ops[i], "rows", "5000", "bin_count", "255");
        uint8_t (*bins)[5000] = kz_data(&inputs, "bins");
        bins[2][17] = bins[2][18] = bins[27][0] = 255;
        assert_refused("bins[2, 17] is 255, but bin_count is 255");
    }
    GENERATE("tree_histogram", "rows", "100");
    uint8_t (*packed)[32] = kz_data(&inputs, "bins");
    packed[99][28] = 1;
    assert_refused("bins[99, 28] is 1, but padding must be 0");
    GENERATE("tree_histogram", "rows", "100", "bin_count", "2");
    packed = kz_data(&inputs, "bins");
    packed[5][27] = 2;
    assert_refused("bins[5, 27] is 2, but bin_count is 2");
}

static void bad_row_ids_and_segments_are_named(void **state) {
    const char *ops[] = {"tree_histogram", "tree_leaf_sums", "tree_partition"};
    for (int i = 0; i < KZ_COUNT(ops); i++) {
        GENERATE(ops[i], "rows", "100", "nodes", "3");
        uint32_t *segments = words("segments");
        memcpy(segments, (uint32_t[]){50, 50, 20, 0, 0, 50}, 24);
        assert_int_equal(c.op->admit(&c, &inputs), KZ_OK);
        segments[5] = 51;
        assert_refused("segments[0] overlaps segments[2] at position 50");
        segments[3] = UINT32_MAX;
        assert_refused("segments[1] ends at 4294967315, past the 100 rows");
        segments[1] = 51;
        assert_refused("segments[0] ends at 101, past the 100 rows");
        words("partition")[7] = words("partition")[9] = 100;
        assert_refused("partition[7] is 100, but there are 100 rows");
    }
}

static void bad_nodes_are_named(void **state) {
    GENERATE("tree_partition", "rows", "100", "nodes", "3");
    words("split_columns")[2] = 28;
    assert_refused("split_columns[2] is 28, but there are 28 columns");
    GENERATE("tree_add", "rows", "100", "spare", "1");
    words("scores")[100] = 0x7FC00000;
    assert_int_equal(c.op->admit(&c, &inputs), KZ_OK);
    words("scores")[99] = 0x7FC00000;
    assert_refused("scores[99] is not finite");
    words("node_values")[3] = 0x7F800000;
    assert_refused("node_values[3] is not finite");
    words("children")[11] = 127;
    assert_refused("children[5, 1] is 127, but there are 127 nodes");
    words("split_columns")[126] = UINT32_MAX;
    assert_refused("split_columns[126] is 4294967295, but there are 28 columns");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(skew_sets_the_share_of_the_fullest_bin),
        cmocka_unit_test(orders_are_permutations_of_their_kind),
        cmocka_unit_test(a_ragged_level_has_gaps_and_tiny_nodes_out_of_order),
        cmocka_unit_test(no_cover_holds_fewer_rows_than_the_cost_counts),
        cmocka_unit_test(a_probe_has_every_row_and_stays_within_24_bits),
        cmocka_unit_test(the_first_bad_bin_is_named),
        cmocka_unit_test(bad_row_ids_and_segments_are_named),
        cmocka_unit_test(bad_nodes_are_named)};
    return cmocka_run_group_tests(tests, NULL, release);
}
