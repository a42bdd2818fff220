/* What the programs share that drive the harness as a user's program does. They print nothing
 * unless a requirement fails, so any other output is the library's. */
#ifndef KZOO_TEST_SCENARIOS_H
#define KZOO_TEST_SCENARIOS_H

#include <kzoo/harness.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void require(bool holds, const char *text, int line) {
    if (holds)
        return;
    printf("line %d: %s; the message is: %s\n", line, text, kz_message());
    exit(1);
}

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define OK(call) REQUIRE((call) == KZ_OK)
#define REFUSED(call, words) REQUIRE((call) == KZ_BAD_INPUT && strstr(kz_message(), words))
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* ---- An op of the program's own ---- */

typedef struct {
    size_t size;
    int64_t count;
    const int32_t *x;
    int32_t *y;
} kz_invert_args;

static const kz_axis axes[] = {{"count", "100", "elements", .max = 1e6}, {0}};

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"x", KZ_I32, KZ_SHAPE(kz_integer(c, "count")), KZ_IN});
    kz_add_view(l, (kz_view){"y", KZ_I32, KZ_SHAPE(kz_integer(c, "count")), KZ_OUT, KZ_EXACT});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 8 * kz_integer(c, "count")};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_fill_bits(inputs, "x", c->seed);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_invert_args *)args = (kz_invert_args){sizeof(kz_invert_args), kz_integer(c, "count"),
                                               kz_data(device, "x"), kz_data(device, "y")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const int32_t *x = kz_data(inputs, "x");
    int32_t *y = kz_data(&expected->want, "y");
    for (int64_t i = 0; i < kz_integer(c, "count"); i++)
        y[i] = -1 - x[i];
    return KZ_OK;
}

KZ_OP(invert, .family = "invert", .summary = "y = ~x", .axes = axes, .layout = layout, .cost = cost,
      .generate = generate, .bind = bind, .reference = reference);

static kz_status right(const kz_invert_args *args, const kz_context *context) {
    for (int64_t i = 0; i < args->count; i++)
        args->y[i] = ~args->x[i];
    return KZ_OK;
}

KZ_VARIANT(invert, right, .role = KZ_CPU, .run = right);

/* ---- Handles and requests ---- */

static char **arguments;
static volatile sig_atomic_t interrupted;
static _Thread_local kz_result last;

static kz_harness *open_with(const void *variant) {
    kz_harness *harness;
    kz_harness_settings settings = {sizeof settings, arguments, .interrupted = &interrupted};
    OK(kz_harness_open(&settings, &harness));
    OK(kz_harness_add_op(harness, &kz_op_invert));
    OK(kz_harness_add_variant(harness, &kz_variant_invert_right));
    if (variant)
        OK(kz_harness_add_variant(harness, variant));
    return harness;
}

static kz_status keep(void *closure, const kz_result *result) {
    last = *result;
    return KZ_OK;
}

static kz_status run_request(kz_harness *harness, kz_request request) {
    kz_plan *plan;
    request.size = sizeof request;
    request.device = "cpu";
    KZ_TRY(kz_harness_plan(harness, &request, &plan));
    kz_status status = kz_harness_run(plan, &(kz_sink){.result = keep}, NULL);
    kz_plan_free(plan);
    return status;
}

static kz_status check(kz_harness *harness, const char *pattern) {
    return run_request(harness, (kz_request){.selection = WORDS(pattern, "count=9")});
}

/* ---- Scenarios ---- */

typedef struct {
    const char *name;
    void (*run)(void);
} scenario;

#define SCENARIO(name) {#name, name}

/* Runs the one that the first argument names, which must leave the process as it found it. */
static int play(int argc, char **argv, const scenario *scenarios, int count) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGSEGV, SIGCHLD, SIGPIPE, SIGXFSZ};
    if (kz_is_worker(argc, argv))
        return kz_worker_main(argc, argv, &kz_zoo);
    struct sigaction before[KZ_COUNT(signals)], after;
    for (int i = 0; i < KZ_COUNT(signals); i++)
        sigaction(signals[i], NULL, &before[i]);
    arguments = argv;
    int chosen = 0;
    while (argc > 1 && chosen < count && strcmp(argv[1], scenarios[chosen].name) != 0)
        chosen++;
    REQUIRE(argc > 1 && chosen < count);
    scenarios[chosen].run();
    for (int i = 0; i < KZ_COUNT(signals); i++)
        REQUIRE(sigaction(signals[i], NULL, &after) == 0 &&
                after.sa_handler == before[i].sa_handler);
    REQUIRE(waitpid(-1, NULL, WNOHANG) < 0); /* no worker outlives its handle */
    return 0;
}

#endif
