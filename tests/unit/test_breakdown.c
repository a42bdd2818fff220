/* Kernels' names, occupancy and times; a case's arithmetic; and the energy of a step. */
#include "measure/energy.h"
#include "measure/kernels.h"
#include "measure/limits.h"
#include "unit.h"

static const kz_multiprocessor hopper = {2048, 32, 65536, 228 << 10, 1024};

static void test_a_name_is_as_the_source_spells_it(void **state) {
    static const char *const names[][2] = {
        {"_ZN12_GLOBAL__N_14scanIfLi4EEEvPKT_", "scan<float, 4>"},
        {"_ZN2at4callEPFvvEi", "at::call"},
        {"triton_poi_0", "triton_poi_0"},
        {"f", "f"}, /* which is also how `float` is mangled */
        {"a\033\xC3", "a??"}};
    char name[KZ_KERNEL_NAME_SIZE], other[KZ_KERNEL_NAME_SIZE], symbol[1000] = "";
    for (int i = 0; i < KZ_COUNT(names); i++) {
        kz_name_kernel(names[i][0], name);
        assert_string_equal(name, names[i][1]);
    }
    memset(symbol, 'a', 999);
    kz_name_kernel(symbol, name);
    symbol[998] = 'b';
    kz_name_kernel(symbol, other);
    assert_int_equal(strlen(name), KZ_KERNEL_NAME_SIZE - 1);
    assert_string_not_equal(name, other);
}

static void test_the_scarcest_resource_sets_the_occupancy(void **state) {
    static const struct {
        int threads, registers, shared_bytes, warps;
    } rows[] = {{256, 32, 0, 64},        {256, 33, 0, 48}, {32, 16, 0, 32},
                {768, 16, 0, 48},        {96, 72, 0, 27},  {128, 32, 57 << 10, 12},
                {128, 32, 56 << 10, 16}, {0, 0, 0, 0}};
    for (int i = 0; i < KZ_COUNT(rows); i++) {
        kz_traced kernel = {.threads = rows[i].threads,
                            .registers = rows[i].registers,
                            .shared_bytes = rows[i].shared_bytes};
        assert_int_equal((int)(64 * kz_occupancy(&hopper, &kernel)), rows[i].warps);
    }
}

static uint64_t now_ns;

static void add(kz_trace *trace, const char *name, uint64_t length_us) {
    kz_traced t = {KZ_TRACED_WORK, name, now_ns, now_ns + 1000 * length_us};
    t.kind = *name == '[' ? KZ_TRACED_START : *name == ']' ? KZ_TRACED_STOP : KZ_TRACED_WORK;
    now_ns = t.end_ns;
    assert_int_equal(KZ_ADD(trace, t), KZ_OK);
}

static void test_the_last_start_and_the_first_stop_bound_a_sample(void **state) {
    static const uint64_t times_us[] = {900, 5, 70, 6};
    static kz_kernel_list found;
    kz_trace trace = {0};
    for (int i = 0; i < KZ_COUNT(times_us); i++)
        for (const char *step = "[x[k]y]"; *step; step++)
            add(&trace, *step == 'k' ? "k" : step, *step == 'k' ? times_us[i] : 1);
    assert_int_equal(kz_summarize_trace(&trace, 3, &hopper, &found), KZ_OK);
    assert_int_equal(found.count, 1);
    assert_true(found.items[0].time_us == 6 && found.total_us == 6);
    assert_int_equal(kz_summarize_trace(&trace, 5, &hopper, &found), KZ_UNSUPPORTED);
    assert_int_equal(found.count, 0);
    free(trace.items);
}

static void test_the_shortest_of_too_many_kernels_are_put_together(void **state) {
    static kz_word names[KZ_MAX_KERNELS + 2];
    static kz_kernel_list found;
    kz_trace trace = {0};
    add(&trace, "[", 1);
    for (int i = 0; i < KZ_COUNT(names); i++) {
        names[i] = kz_format("k%d", i + 1);
        add(&trace, names[i].text, (uint64_t)i + 1);
    }
    add(&trace, "]", 1);
    assert_int_equal(kz_summarize_trace(&trace, 1, &hopper, &found), KZ_OK);
    const kz_kernel *last = &found.items[KZ_MAX_KERNELS - 1];
    assert_int_equal(found.count, KZ_MAX_KERNELS);
    assert_string_equal(found.items[0].name, "k4");
    assert_string_equal(last->name, "(others)");
    assert_true(last->launches == 3 && last->time_us == 1 + 2 + 3);
    free(trace.items);
}

static void test_a_products_factors_choose_the_ceiling(void **state) {
    static const kz_ceilings all = {
        .fp32_gflops = 1, .tf32_gflops = 2, .bf16_gflops = 3, .fp16_gflops = 4, .fp8_gflops = 5};
    static const kz_ceilings turing = {.fp32_gflops = 1, .fp16_gflops = 4};
    static const struct {
        kz_type a, b;
        int b_rank;
        kz_precision precision;
        const kz_ceilings *ceilings;
        const char *name;
        int gflops;
    } rows[] = {{KZ_F32, KZ_F32, 2, KZ_PRECISION_F32, &all, "fp32", 1},
                {KZ_F32, KZ_F32, 2, KZ_PRECISION_TF32, &all, "tf32", 2},
                {KZ_BF16, KZ_BF16, 2, KZ_PRECISION_STORAGE, &all, "bf16", 3},
                {KZ_F16, KZ_F32, 1, KZ_PRECISION_F32, &all, "fp16", 4},
                {KZ_F8_E4M3, KZ_F8_E5M2, 2, KZ_PRECISION_F32, &all, "fp8", 5},
                {KZ_F8_E4M3, KZ_BF16, 2, KZ_PRECISION_F32, &all, "bf16", 3},
                {KZ_F8_E4M3, KZ_F8_E4M3, 2, KZ_PRECISION_F32, &turing, "fp16", 4},
                {KZ_BF16, KZ_BF16, 2, KZ_PRECISION_F32, &turing, "fp32", 1},
                {KZ_F64, KZ_F64, 2, KZ_PRECISION_F32, &all, "none", 0},
                {KZ_I8, KZ_I8, 2, KZ_PRECISION_F32, &all, "none", 0}};
    for (int i = 0; i < KZ_COUNT(rows); i++) {
        kz_layout layout = {
            {{.type = rows[i].b, .access = KZ_IN, .shape.rank = rows[i].b_rank, .count = 100},
             {.type = KZ_F32, .access = KZ_OUT, .shape.rank = 2, .count = 9000},
             {.type = rows[i].a, .access = KZ_IN, .shape.rank = 2, .count = 400}},
            .view_count = 3};
        kz_arithmetic found = kz_arithmetic_of(&layout, rows[i].precision, rows[i].ceilings);
        assert_string_equal(found.name ? found.name : "none", rows[i].name);
        assert_int_equal((int)found.gflops, rows[i].gflops);
    }
}

static int64_t steps;

static kz_status step(void *closure) {
    steps++;
    return KZ_OK;
}

static kz_status do_nothing(kz_device *device) {
    return KZ_OK;
}

/* Three joules a step, which show only after each 1,000 steps. */
static kz_status read_joules(kz_device *device, double *joules) {
    *joules = 3 * (double)(steps - steps % 1000);
    return KZ_OK;
}

static void test_energy_is_read_where_the_counter_has_just_moved(void **state) {
    kz_device device = {.wait = do_nothing, .read_joules = read_joules};
    kz_energy energy;
    assert_int_equal(kz_measure_energy(&device, step, NULL, 1000, &energy), KZ_OK);
    assert_true(energy.joules == 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_name_is_as_the_source_spells_it),
        cmocka_unit_test(test_the_scarcest_resource_sets_the_occupancy),
        cmocka_unit_test(test_the_last_start_and_the_first_stop_bound_a_sample),
        cmocka_unit_test(test_the_shortest_of_too_many_kernels_are_put_together),
        cmocka_unit_test(test_a_products_factors_choose_the_ceiling),
        cmocka_unit_test(test_energy_is_read_where_the_counter_has_just_moved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
