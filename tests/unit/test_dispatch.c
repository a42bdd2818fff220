/* Which variant the dispatcher picks. This file's table takes the place of libkzoo's own. */
#include "unit.h"

#include <kzoo/tuned.h>

/* Each variant is a bit. A call names those that apply, and learns which of them ran. */
enum { SPARE = 1, NAIVE = 2, TUNED = 4, FAVOURED = 8, PEER = 16, MUTANT = 32, OTHER_SPARE = 64 };

typedef struct {
    size_t size;
    int applicable;
    int *ran;
} toy_args;

static kz_status supports(const void *args, const kz_context *context) {
    return ((const toy_args *)args)->applicable & context->knobs[0] ? KZ_OK : KZ_UNSUPPORTED;
}

static kz_status run(const void *args, const kz_context *context) {
    *((const toy_args *)args)->ran = (int)context->knobs[0];
    return KZ_OK;
}

#define TOY(bit, its_role, its_rank)                                                               \
    (&(const kz_variant){.op = "toy",                                                              \
                         .args_size = sizeof(toy_args),                                            \
                         .role = (its_role),                                                       \
                         .run = run,                                                               \
                         .supports = supports,                                                     \
                         .knobs = (const kz_knob[]){{"bit", (bit), 1, 99}, {0}},                   \
                         .rank = (its_rank)})

/* An op whose variant passes its own context on to the toy. */
static kz_status call_toy(const void *args, const kz_context *context) {
    return kz_dispatch("toy", args, context);
}

static const kz_variant outer = {.op = "outer",
                                 .args_size = sizeof(toy_args),
                                 .run = call_toy,
                                 .knobs = (const kz_knob[]){{"own", 7, 0, 9}, {0}}};

const kz_variant *const kz_library_variants[] = {&outer,
                                                 TOY(SPARE, KZ_TUNED, KZ_LAST_RESORT),
                                                 TOY(NAIVE, KZ_NAIVE, 0),
                                                 TOY(FAVOURED, KZ_TUNED, 1),
                                                 TOY(TUNED, KZ_TUNED, -1),
                                                 TOY(PEER, KZ_PEER, 2),
                                                 TOY(MUTANT, KZ_MUTANT, 2),
                                                 TOY(OTHER_SPARE, KZ_TUNED, KZ_LAST_RESORT),
                                                 NULL};

/* 0 if none ran. */
static int picked(int applicable) {
    int ran = 0;
    toy_args args = {sizeof args, applicable, &ran};
    kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CPU};
    kz_status status = kz_dispatch("toy", &args, &context);
    assert_int_equal(status, ran ? KZ_OK : KZ_UNSUPPORTED);
    return ran;
}

static void role_comes_before_rank(void **state) {
    assert_int_equal(picked(NAIVE | TUNED), TUNED);
    assert_int_equal(picked(NAIVE | TUNED | FAVOURED), FAVOURED);
}

static void a_last_resort_yields_even_to_naive(void **state) {
    assert_int_equal(picked(SPARE | NAIVE | OTHER_SPARE), NAIVE);
    assert_int_equal(picked(SPARE | TUNED | OTHER_SPARE), TUNED);
    assert_int_equal(picked(SPARE), SPARE);
}

static void peers_and_mutants_never_run(void **state) {
    assert_int_equal(picked(NAIVE | PEER | MUTANT), NAIVE);
    assert_int_equal(picked(PEER | MUTANT), 0);
}

static kz_status call_with(const char *op, const int64_t *knobs, int *ran) {
    toy_args args = {sizeof args, TUNED, ran};
    return kz_dispatch(op, &args, &(kz_context){sizeof(kz_context), .knobs = knobs});
}

static void a_callers_knobs_are_checked_and_kept(void **state) {
    int ran = 0;
    assert_int_equal(call_with("toy", (const int64_t[]){100 + TUNED}, &ran), KZ_BAD_INPUT);
    assert_int_equal(call_with("toy", (const int64_t[]){SPARE}, &ran), KZ_UNSUPPORTED);
    assert_int_equal(ran, 0);
    assert_int_equal(call_with("toy", (const int64_t[]){TUNED + 1}, &ran), KZ_OK);
    assert_int_equal(ran, TUNED + 1);
}

static void a_variants_knobs_do_not_reach_the_op_that_it_calls(void **state) {
    static const int64_t own[] = {7};
    int ran[3] = {0};
    assert_int_equal(call_with("outer", NULL, &ran[0]), KZ_OK);
    assert_int_equal(call_with("outer", own, &ran[1]), KZ_OK);
    kz_lend_knobs(own);
    assert_int_equal(call_with("toy", own, &ran[2]), KZ_OK);
    assert_memory_equal(ran, ((int[]){TUNED, TUNED, TUNED}), sizeof ran);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(role_comes_before_rank),
        cmocka_unit_test(a_last_resort_yields_even_to_naive),
        cmocka_unit_test(peers_and_mutants_never_run),
        cmocka_unit_test(a_callers_knobs_are_checked_and_kept),
        cmocka_unit_test(a_variants_knobs_do_not_reach_the_op_that_it_calls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
