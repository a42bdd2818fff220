/* The replay buffer's reference, the arithmetic that its kernels share, and its entry points. */
#include "calls.h"

#include <kzoo/op.h>
#include <replay/returns.h>
#include <replay/tree.h>
#include <replay_reference.h>
#include <sys/mman.h>

extern const kz_op kz_op_replay_prioritize;

/* Of any magnitude. */
static uint64_t random_number(void) {
    uint64_t high = random_word(), low = random_word();
    return (high << 32 | low) >> random_below(64);
}

static void the_reference_gives_known_values(void **state) {
    char ring[] = "....";
    kz_replay_append_reference(ring, 4, 1, "0123456789", 10, 1);
    assert_string_equal(ring, "7896");

    /* Philox's published block for a key and a counter of zeros starts 6627e8d5 e169c58d. */
    assert_int_equal(kz_replay_number_reference(0, 0, 0, UINT64_C(1) << 48), 0xE169C58D6627);

    /* A batch as large as the total takes each point once. */
    const uint32_t priorities[] = {0, 2, 0, 0, 1, 1, 0};
    int64_t slots[4];
    float probabilities[4];
    kz_replay_stratified_reference(1, 2, priorities, 7, 4, slots, probabilities);
    assert_memory_equal(slots, ((int64_t[]){1, 1, 4, 5}), sizeof slots);
    assert_true(probabilities[0] == 0.5F && probabilities[3] == 0.25F);
}

static void points_match_128_bit_arithmetic(void **state) {
    for (int trial = 0; trial < 200000; trial++) {
        uint64_t total = trial % 16 ? random_number() : UINT64_MAX - random_word() % 3;
        int64_t batch =
            trial % 7 ? 1 + (int64_t)(random_number() % KZ_REPLAY_MAX_DRAWS) : KZ_REPLAY_MAX_DRAWS;
        uint32_t i = trial % 3 ? random_word() % (uint32_t)batch : (uint32_t)batch - 1;
        uint64_t step = random_number(), r = kz_replay_number_reference(5, step, i, total);
        assert_int_equal(replay_point(replay_bits(5, step, i), i, total, replay_divisor_of(batch)),
                         kz_replay_point_reference(i, total, r, batch));
    }
}

/* From 32 bits, a modulo would favour the lowest third of this ring, and a product every third
 * slot: either would get half of the draws. */
static void a_large_ring_is_drawn_without_bias(void **state) {
    const int64_t third = INT64_C(1) << 30;
    int lowest = 0, multiples = 0;
    for (uint32_t i = 0; i < 90000; i++) {
        int64_t slot = replay_uniform_slot(replay_bits(1, 0, i), 3 * third);
        lowest += slot < third;
        multiples += slot % 3 == 0;
    }
    assert_near((double)lowest, 30000, 600);
    assert_near((double)multiples, 30000, 600);
}

static void vectors_and_loose_bytes_cover_a_span_once(void **state) {
    enum { LONGEST = 100 };
    static _Alignas(REPLAY_VECTOR) char memory[2 * REPLAY_VECTOR];
    for (int alignments = 0; alignments < REPLAY_VECTOR * REPLAY_VECTOR; alignments++)
        for (int bytes = 0; bytes <= LONGEST; bytes++) {
            int to = alignments % REPLAY_VECTOR, from = alignments / REPLAY_VECTOR;
            replay_span span = {memory + to, memory + from, bytes};
            int writes[2 * LONGEST] = {0};
            for (int at = -to - REPLAY_VECTOR; at < LONGEST; at += REPLAY_VECTOR) {
                if (!replay_is_whole(span, at))
                    continue;
                int first_read = at - (from + at) % REPLAY_VECTOR;
                int read = first_read == at ? REPLAY_VECTOR : 2 * REPLAY_VECTOR;
                assert_true(first_read >= 0 && first_read + read <= bytes);
                for (int i = 0; i < REPLAY_VECTOR; i++)
                    writes[at + i]++;
            }
            for (int i = 0; i < 2 * REPLAY_MOST_LOOSE; i++) {
                int64_t at = replay_loose_byte(span, i / REPLAY_MOST_LOOSE, i % REPLAY_MOST_LOOSE);
                if (at >= 0)
                    writes[at]++;
            }
            for (int at = 0; at < KZ_COUNT(writes); at++)
                assert_int_equal(writes[at], at < bytes);
        }
}

static void the_tree_takes_under_a_byte_a_slot(void **state) {
    assert_int_equal(kz_replay_tree_nodes(32), 0);
    assert_int_equal(kz_replay_tree_nodes(33), 2);
    assert_int_equal(kz_replay_tree_nodes(1000000), 31250 + 977 + 31);
    for (int64_t capacity = 1; capacity <= KZ_REPLAY_MAX_LEAVES; capacity += 1 + capacity / 2000)
        assert_true(8 * kz_replay_tree_nodes(capacity) <= capacity / 2);
}

enum { CAPACITY = 40, BATCH = 3 };

static kz_transitions small_rows(int which) {
    static float words[2][4][CAPACITY];
    static uint8_t flags[2][2][CAPACITY];
    return (kz_transitions){words[which][0], words[which][1], words[which][2],
                            words[which][3], flags[which][0], flags[which][1]};
}

static kz_replay_ring small_ring(void) {
    return (kz_replay_ring){CAPACITY, 1, 1, KZ_F32, small_rows(0)};
}

/* Only the pages that are touched take memory. */
static void offsets_pass_4_gib(void **state) {
    enum { ROW = 1 << 12, SLOTS = (1 << 20) + 2 };
    const size_t array = (size_t)ROW * SLOTS, bytes = 2 * array + (size_t)10 * SLOTS;
    char *ring = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ring == MAP_FAILED) {
        skip();
        return;
    }
    static char obs[BATCH][ROW], next_obs[BATCH][ROW];
    for (int i = 0; i < BATCH; i++)
        memset(obs[i], 'a' + i, ROW);
    float *words = (float *)(ring + 2 * array);
    uint8_t *flags = (uint8_t *)(words + (size_t)2 * SLOTS);
    kz_replay_append_args args = {
        sizeof args,
        {SLOTS, ROW, 1, KZ_U8, {ring, ring + array, words, words + SLOTS, flags, flags + SLOTS}},
        BATCH,
        small_rows(1),
        SLOTS - 2};
    args.rows.obs = obs;
    args.rows.next_obs = next_obs;
    assert_int_equal(kz_replay_append(&args, &on_cpu), KZ_OK);
    assert_memory_equal(ring + (UINT64_C(1) << 32), obs, sizeof obs[0] * 2);
    assert_memory_equal(ring, obs[2], ROW);
    assert_int_equal(ring[ROW], 0);
    munmap(ring, bytes);
}

static void an_append_refuses_bad_arguments(void **state) {
    const kz_replay_append_args good = {sizeof good, small_ring(), BATCH, small_rows(1)};
    kz_replay_append_args args = good;
    assert_int_equal(kz_replay_append(&args, &on_cpu), KZ_OK);
    assert_refused(kz_replay_append(NULL, &on_cpu), "args->size");
    assert_refused(kz_replay_append(&args, NULL), "context");
    args.cursor = CAPACITY;
    assert_refused(kz_replay_append(&args, &on_cpu), "cursor is 40");
    args.head = &(kz_replay_head){.cursor = -1};
    assert_refused(kz_replay_append(&args, &on_cpu), "the head's cursor is -1");
    args = good;
    args.ring.capacity = 0;
    assert_refused(kz_replay_append(&args, &on_cpu), "capacity is 0");
    args.ring.capacity = INT64_MAX / 2;
    assert_refused(kz_replay_append(&args, &on_cpu), "capacity is 4611686018427387903");
    args = good;
    args.rows.action = (char *)args.rows.action + 1;
    assert_refused(kz_replay_append(&args, &on_cpu), "the batch's action");
    args.rows = (kz_transitions){0};
    args.batch = 0;
    assert_int_equal(kz_replay_append(&args, &on_cpu), KZ_OK);
}

static void only_a_head_may_say_that_the_ring_is_empty(void **state) {
    int64_t slots[BATCH];
    kz_replay_sample_args args = {sizeof args, small_ring(), BATCH, small_rows(1), slots};
    assert_refused(kz_replay_sample(&args, &on_cpu), "filled is 0");
    args.filled = CAPACITY + 1;
    assert_refused(kz_replay_sample(&args, &on_cpu), "filled is 41");
    args.head = &(kz_replay_head){0};
    args.rows.reward[2] = 1;
    assert_int_equal(kz_replay_sample(&args, &on_cpu), KZ_OK);
    assert_true(slots[2] == KZ_REPLAY_NO_SLOT && args.rows.reward[2] == 0 && args.head->step == 1);
}

static void a_slot_outside_the_ring_is_refused_with_its_position(void **state) {
    int64_t slots[BATCH] = {0, CAPACITY - 1, CAPACITY};
    uint32_t updates[BATCH] = {5, 6, 7}, priorities[CAPACITY] = {0};
    uint64_t tree[2] = {0};
    kz_replay_prioritize_args args = {sizeof args, CAPACITY,   BATCH, slots,
                                      updates,     priorities, tree};
    assert_refused(kz_replay_prioritize(&args, &on_cpu), "slots[2] is 40");
    assert_int_equal(priorities[0], 0);

    /* The harness refuses the same buffers, and a tree that does not add up. */
    const kz_op *op = &kz_op_replay_prioritize;
    kz_case c = {op, .values = {CAPACITY, BATCH, KZ_AUTO}};
    kz_layout layout = {0};
    op->layout(&c, &layout);
    kz_buffers inputs = {&layout, {slots, updates, priorities, tree}};
    assert_refused(op->admit(&c, &inputs), "slots[2] is 40");
    slots[2] = 0;
    assert_int_equal(kz_replay_prioritize(&args, &on_cpu), KZ_OK);
    assert_true(tree[0] == 7 && tree[1] == 6);
    assert_int_equal(op->admit(&c, &inputs), KZ_OK);
    tree[1]++;
    assert_refused(op->admit(&c, &inputs), "tree[1] is 7, but its priorities sum to 6");
}

static void the_reference_gives_known_returns(void **state) {
    /* Two environments. The even slots' episode is truncated at 4, and the odd ones' ends at 7. */
    const float reward[] = {1, 2, 4, 8, 16, 32, 64, 128};
    const uint8_t terminated[] = {0, 0, 0, 0, 0, 0, 0, 9}, truncated[] = {0, 0, 0, 0, 1, 0, 0, 0};
    const kz_replay_episodes ring = {reward, terminated, truncated, 8, .cursor = 2, .filled = 8};
    const struct {
        int64_t slot, steps, last;
        double reward, discount;
    } known[] = {{3, 2, 5, 8 + 16, 0.25},   /* out of steps */
                 {3, 9, 7, 8 + 16 + 32, 0}, /* terminated */
                 {2, 9, 4, 4 + 8, 0.25},    /* truncated */
                 {6, 9, 0, 64 + 0.5, 0.25}, /* round the end, to the newest row */
                 {1, 9, 1, 2, 0.5},         /* the newest row */
                 {-1, 9, -1, 0, 0}};
    for (int i = 0; i < KZ_COUNT(known); i++) {
        kz_replay_outcome sum =
            kz_replay_return_reference(&ring, known[i].slot, known[i].steps, 2, 0.5);
        assert_int_equal(sum.last, known[i].last);
        assert_true(sum.reward == known[i].reward && sum.discount == known[i].discount);
    }
    assert_near(kz_replay_weight_reference(36, 4, 0.5), 1.0 / 3, 1e-15);
}

/* Each row's reward is the time at which it was written, so a return shows which rows it took. */
static void a_return_never_leaves_its_environment_or_goes_back_in_time(void **state) {
    enum { STEPS = 6 };
    kz_replay_ring ring = small_ring();
    memset(ring.rows.terminated, 0, CAPACITY);
    memset(ring.rows.truncated, 0, CAPACITY);
    for (int64_t now = 0; now < 3 * (int64_t)CAPACITY; now++) {
        ring.rows.reward[now % CAPACITY] = (float)now;
        int64_t filled = kz_min(now + 1, CAPACITY);
        for (int64_t envs = 1; envs <= CAPACITY + 1; envs++) {
            replay_horizon horizon = replay_make_horizon(&ring, &ring.rows, NULL, STEPS, envs, 1);
            for (int64_t start = now + 1 - filled; start <= now; start++) {
                int64_t taken = kz_min(STEPS, (now - start) / envs + 1);
                int64_t end = start + (taken - 1) * envs;
                replay_return sum =
                    replay_return_of(&horizon, start % CAPACITY, (now + 1) % CAPACITY, filled);
                assert_int_equal(sum.last, end % CAPACITY);
                assert_int_equal(2 * (int64_t)sum.reward, taken * (start + end));
            }
        }
    }
}

static void the_samplers_refuse_bad_steps_and_weights(void **state) {
    int64_t slots[BATCH];
    float discounts[BATCH], probabilities[BATCH];
    kz_replay_sample_args good = {sizeof good,   small_ring(),  BATCH,
                                  small_rows(1), slots,         CAPACITY,
                                  .steps = 3,    .discount = 1, .discounts = discounts};
    kz_replay_sample_args args = good;
    assert_int_equal(kz_replay_sample(&args, &on_cpu), KZ_OK);
    args.discounts = NULL;
    assert_refused(kz_replay_sample(&args, &on_cpu), "discounts is NULL");
    args.discount = NAN;
    assert_refused(kz_replay_sample(&args, &on_cpu), "discount is nan");
    args.envs = -1;
    assert_refused(kz_replay_sample(&args, &on_cpu), "envs is -1");
    args.steps = KZ_REPLAY_MAX_STEPS + 1;
    assert_refused(kz_replay_sample(&args, &on_cpu), "steps is 65537");
    args.cursor = CAPACITY;
    assert_refused(kz_replay_sample(&args, &on_cpu), "cursor is 40");

    const uint32_t priorities[CAPACITY] = {0};
    const uint64_t tree[2] = {0};
    kz_replay_sample_prioritized_args draw = {sizeof draw,   small_ring(), BATCH,
                                              small_rows(1), slots,        probabilities,
                                              priorities,    tree,         .beta = 0.4};
    assert_refused(kz_replay_sample_prioritized(&draw, &on_cpu), "weights is NULL");
    draw.beta = 1.5;
    assert_refused(kz_replay_sample_prioritized(&draw, &on_cpu), "beta is 1.5");
    draw.steps = 3;
    assert_refused(kz_replay_sample_prioritized(&draw, &on_cpu), "filled is 0");
    draw.filled = CAPACITY + 1;
    assert_refused(kz_replay_sample_prioritized(&draw, &on_cpu), "filled is 41");
}

static void new_rows_get_the_largest_priority_so_far(void **state) {
    uint32_t priorities[CAPACITY] = {0}, largest = 0;
    uint64_t tree[2] = {0};
    kz_replay_append_args append = {
        sizeof append, small_ring(), BATCH, small_rows(1), .priorities = priorities, .tree = tree};
    assert_refused(kz_replay_append(&append, &on_cpu), "largest is NULL");
    append.largest = &largest;
    assert_int_equal(kz_replay_append(&append, &on_cpu), KZ_OK);
    assert_true(priorities[2] == 1 && priorities[3] == 0 && tree[0] == 3);

    kz_replay_prioritize_args update = {sizeof update,       CAPACITY,   2,    (int64_t[]){1, 1},
                                        (uint32_t[]){70, 5}, priorities, tree, &largest};
    assert_int_equal(kz_replay_prioritize(&update, &on_cpu), KZ_OK);
    append.cursor = CAPACITY - 2;
    assert_int_equal(kz_replay_append(&append, &on_cpu), KZ_OK);
    assert_true(priorities[0] == 70 && tree[0] == 70 + 5 + 1 && tree[1] == 140);
}

/* What lies past the `size` of a program that was built before those fields is not its to give. */
static void a_shorter_struct_has_none_of_the_later_fields(void **state) {
    int64_t slots[BATCH] = {0};
    float probabilities[BATCH];
    uint32_t priorities[CAPACITY] = {0};
    uint64_t tree[2] = {0};
    kz_replay_append_args append = {offsetof(kz_replay_append_args, priorities), small_ring(),
                                    BATCH, small_rows(1), .priorities = priorities};
    kz_replay_sample_args sample = {offsetof(kz_replay_sample_args, steps),
                                    small_ring(),
                                    BATCH,
                                    small_rows(1),
                                    slots,
                                    CAPACITY,
                                    .steps = -1};
    kz_replay_prioritize_args update = {offsetof(kz_replay_prioritize_args, largest),
                                        CAPACITY,
                                        1,
                                        slots,
                                        (uint32_t[]){7},
                                        priorities,
                                        tree,
                                        &(uint32_t){0}};
    kz_replay_sample_prioritized_args draw = {offsetof(kz_replay_sample_prioritized_args, steps),
                                              small_ring(),
                                              BATCH,
                                              small_rows(1),
                                              slots,
                                              probabilities,
                                              priorities,
                                              tree,
                                              .beta = 9};
    assert_int_equal(kz_replay_append(&append, &on_cpu), KZ_OK);
    assert_int_equal(kz_replay_sample(&sample, &on_cpu), KZ_OK);
    assert_int_equal(kz_replay_prioritize(&update, &on_cpu), KZ_OK);
    assert_int_equal(kz_replay_sample_prioritized(&draw, &on_cpu), KZ_OK);
    assert_true(tree[0] + tree[1] == 7 && *update.largest == 0 && probabilities[0] == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_gives_known_values),
        cmocka_unit_test(points_match_128_bit_arithmetic),
        cmocka_unit_test(a_large_ring_is_drawn_without_bias),
        cmocka_unit_test(vectors_and_loose_bytes_cover_a_span_once),
        cmocka_unit_test(the_tree_takes_under_a_byte_a_slot),
        cmocka_unit_test(offsets_pass_4_gib),
        cmocka_unit_test(an_append_refuses_bad_arguments),
        cmocka_unit_test(only_a_head_may_say_that_the_ring_is_empty),
        cmocka_unit_test(a_slot_outside_the_ring_is_refused_with_its_position),
        cmocka_unit_test(the_reference_gives_known_returns),
        cmocka_unit_test(a_return_never_leaves_its_environment_or_goes_back_in_time),
        cmocka_unit_test(the_samplers_refuse_bad_steps_and_weights),
        cmocka_unit_test(new_rows_get_the_largest_priority_so_far),
        cmocka_unit_test(a_shorter_struct_has_none_of_the_later_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
