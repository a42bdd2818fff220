/* Layouts, and restoring what a launch changed. */
#include "unit.h"

#include "verify/guarded.h"

static kz_status add_second(kz_view second) {
    kz_layout layout = {0};
    kz_add_view(&layout, (kz_view){"a", KZ_F32, KZ_SHAPE(3, 4), KZ_IN, .row_stride = 8});
    kz_add_view(&layout, second);
    return layout.status;
}

static void a_layout_that_cannot_be_checked_is_refused(void **state) {
    const kz_view bad[] = {{"a", KZ_F32, KZ_SHAPE(1), KZ_IN},
                           {"b", KZ_F32, KZ_SHAPE(1)},
                           {"b", KZ_F32, KZ_SHAPE(-1), KZ_IN},
                           {"b", KZ_F32, KZ_SHAPE(1L << 32, 1L << 32), KZ_IN},
                           {"b", KZ_F32, KZ_SHAPE(3, 4), KZ_IN, .row_stride = 3},
                           {"b", KZ_F32, KZ_SHAPE(3, 4), KZ_IN, .row_stride = 8, .shares = "z"},
                           {"b", KZ_U32, KZ_SHAPE(3, 4), KZ_OUT, .row_stride = 8, .shares = "a"},
                           {"b", KZ_F32, KZ_SHAPE(3, 2), KZ_OUT, .row_stride = 8, .shares = "a"}};
    for (int i = 0; i < KZ_COUNT(bad); i++)
        assert_int_equal(add_second(bad[i]), KZ_BAD_INPUT);
    assert_int_equal(
        add_second((kz_view){"b", KZ_F32, KZ_SHAPE(3, 4), KZ_OUT, .row_stride = 8, .shares = "a"}),
        KZ_OK);
}

static kz_device counting, *cpu;
static int64_t bytes_copied;

static kz_status count_copy(kz_device *device, kz_region to, kz_region from) {
    bytes_copied += to.width * to.height;
    return cpu->copy(device, to, from);
}

/* Changes the given elements of an in-out matrix as a launch would, restores it, and gives the
 * bytes that restoring copied. */
static int64_t change_and_restore(kz_view ring, const int64_t *elements, int count) {
    kz_layout layout = {0};
    kz_guarded guarded;
    kz_add_view(&layout, ring);
    ring = layout.views[0];
    assert_int_equal(kz_open_cpu(&cpu), KZ_OK);
    counting = *cpu;
    counting.copy = count_copy;
    assert_int_equal(kz_open_guarded(&guarded, &counting, &layout,
                                     (kz_positioning){.offset = random_below(3)}, 0),
                     KZ_OK);
    kz_fill_bits(&guarded.inputs, "ring", 1);
    assert_int_equal(kz_reset_guarded(&guarded, 0, 0), KZ_OK);
    for (int i = 0; i < count; i++)
        ((uint32_t *)guarded.live
             .data[0])[elements[i] / ring.columns * ring.row_stride + elements[i] % ring.columns]++;

    kz_buffers outputs = {&layout, {test_malloc((size_t)kz_view_bytes(&ring))}};
    assert_int_equal(kz_gather_outputs(&guarded, &outputs), KZ_OK);
    kz_note_changes(&guarded, &outputs);
    bytes_copied = 0;
    assert_int_equal(kz_restore_changes(&guarded), KZ_OK);
    int differing;
    kz_difference difference;
    assert_int_equal(kz_compare_outputs(&guarded, &guarded.pristine, &differing, &difference),
                     KZ_OK);
    assert_int_equal(differing, -1);
    assert_int_equal(kz_inspect_guarded(&guarded), KZ_OK);
    test_free(outputs.data[0]);
    kz_close_guarded(&guarded);
    return bytes_copied;
}

static void any_change_is_restored(void **state) {
    for (int trial = 0; trial < 200; trial++) {
        int rows = 1 + random_below(300), columns = 1 + random_below(300), count = random_below(40);
        int64_t elements[40];
        for (int i = 0; i < count; i++)
            elements[i] = random_below(rows * columns);
        change_and_restore((kz_view){"ring", KZ_U32, KZ_SHAPE(rows, columns), KZ_IN_OUT,
                                     .row_stride = columns + random_below(2)},
                           elements, count);
    }
}

static void a_large_ring_is_not_copied_whole(void **state) {
    enum { SLOTS = 4 << 20 };
    kz_view ring = {"ring", KZ_U32, KZ_SHAPE(SLOTS), KZ_IN_OUT};
    assert_in_range(change_and_restore(ring, (int64_t[]){SLOTS - 2, SLOTS - 1, 0, 1}, 4), 16, 8192);
}

/* The work that is still to come is the end of some share of the output, as a thread's would be. */
static void a_glance_sees_work_that_ends_late(void **state) {
    assert_int_equal(kz_open_cpu(&cpu), KZ_OK);
    for (int trial = 0; trial < 200; trial++) {
        int rows = 1 + random_below(trial % 2 ? 3 : 300), columns = 1 + random_below(300);
        kz_layout layout = {0};
        kz_guarded guarded;
        kz_add_view(&layout, (kz_view){"y", KZ_F16, KZ_SHAPE(rows, columns), KZ_OUT,
                                       .row_stride = columns + random_below(2)});
        assert_int_equal(kz_open_guarded(&guarded, cpu, &layout, (kz_positioning){.offset = 1}, 0),
                         KZ_OK);
        assert_int_equal(kz_allocate_points(&guarded), KZ_OK);
        assert_int_equal(kz_poison_guarded(&guarded, 0), KZ_OK);
        assert_int_equal(kz_copy_points(&guarded), KZ_OK);
        assert_int_equal(kz_check_late_writes(&guarded), KZ_OK);

        kz_region late = kz_live_region(&guarded, 0);
        late.height = kz_divide_up(rows, 8);
        late.start += (rows - late.height - (rows >= 8 ? random_below(rows / 2) : 0)) * late.pitch;
        assert_int_equal(kz_copy_points(&guarded), KZ_OK);
        assert_int_equal(cpu->fill(cpu, late, 0), KZ_OK);
        assert_int_equal(kz_check_late_writes(&guarded), KZ_FAILED);
        kz_close_guarded(&guarded);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_layout_that_cannot_be_checked_is_refused),
                                       cmocka_unit_test(any_change_is_restored),
                                       cmocka_unit_test(a_glance_sees_work_that_ends_late),
                                       cmocka_unit_test(a_large_ring_is_not_copied_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
