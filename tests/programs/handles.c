/* handles SCENARIO: plans and runs the program's own variants, through their faults and its own. */
#include "scenarios.h"

#include <locale.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Variants that misbehave ---- */

static kz_status wrong(const kz_invert_args *args, const kz_context *context) {
    right(args, context);
    args->y[args->count - 1]++;
    return KZ_OK;
}

static kz_status crash(const kz_invert_args *args, const kz_context *context) {
    abort();
}

static kz_status hang(const kz_invert_args *args, const kz_context *context) {
    pause();
    return KZ_OK;
}

static kz_status slow(const kz_invert_args *args, const kz_context *context) {
    usleep(100000);
    return right(args, context);
}

KZ_VARIANT(invert, slow, .role = KZ_TUNED, .run = slow);
KZ_VARIANT(invert, wrong, .role = KZ_TUNED, .run = wrong);
KZ_VARIANT(invert, crash, .role = KZ_TUNED, .run = crash);
KZ_VARIANT(invert, hang, .role = KZ_TUNED, .run = hang);

/* The one child of this thread, or 0. */
static pid_t worker(void) {
    char text[32] = "";
    FILE *children = fopen("/proc/thread-self/children", "r");
    REQUIRE(children);
    bool has_child = fgets(text, sizeof text, children);
    fclose(children);
    return has_child ? (pid_t)strtol(text, NULL, 10) : 0;
}

/* ---- Scenarios ---- */

static void two_handles(void) {
    kz_harness *a = open_with(&kz_variant_invert_crash), *b = open_with(&kz_variant_invert_wrong);
    OK(check(b, "invert/right"));
    REQUIRE(check(a, "invert/crash") == KZ_FAILED && last.verdict == KZ_CRASH);
    OK(check(a, "invert/right"));
    OK(check(b, "invert/right"));
    REQUIRE(check(b, "invert/wrong") == KZ_FAILED && last.verdict == KZ_FAIL);
    REFUSED(check(a, "invert/wrong"), "invert/wrong");
    REFUSED(check(b, "invert/crash"), "invert/crash");
    kz_harness_close(a);
    OK(check(b, "invert/right"));
    kz_harness_close(b);
}

static void only_a_pass_has_a_time(void) {
    kz_harness *harness = open_with(&kz_variant_invert_wrong);
    OK(run_request(harness,
                   (kz_request){0, KZ_BENCH, WORDS("invert/right", "count=64"), .seed = 5}));
    REQUIRE(last.samples >= 6 && last.median_us > 0 && strcmp(last.mode, "cold") == 0);
    REQUIRE(kz_integer(&last.c, "count") == 64 && last.c.seed == 5 && last.bytes == 512);
    REQUIRE(strcmp(last.axes, "count=64") == 0 && !last.repeat[0]);
    REQUIRE(run_request(harness, (kz_request){0, KZ_BENCH, WORDS("invert/wrong", "count=64")}) ==
            KZ_FAILED);
    REQUIRE(last.samples == 0 && last.median_us == 0 && !last.mode && strstr(last.detail, "y[63]"));
    REQUIRE(strstr(last.repeat, "kzoo check invert/wrong count=64"));
    kz_harness_close(harness);
}

static void note(char *log, char letter) {
    log[strlen(log)] = letter;
}

static kz_status on_run(void *log, const kz_run *run) {
    note(log, run->device.index == KZ_CPU_INDEX ? '|' : '?');
    return KZ_OK;
}

static kz_status on_result(void *log, const kz_result *result) {
    note(log, 'r');
    return KZ_OK;
}

static kz_status on_case(void *log, const kz_result *const *results, int count) {
    for (int i = 0; i < count; i++)
        note(log, kz_verdict_name(results[i]->verdict)[0]);
    return KZ_OK;
}

static kz_status refuse(void *closure, const kz_result *result) {
    return kz_fail(KZ_ENVIRONMENT, "the sink is full");
}

static void a_plan_runs_again(void) {
    kz_harness *harness = open_with(&kz_variant_invert_wrong);
    char counts[] = "count=1,2";
    kz_plan *plan;
    OK(kz_harness_plan(
        harness,
        &(kz_request){sizeof(kz_request), KZ_CHECK, WORDS("invert", counts), .device = "cpu"},
        &plan));
    memset(counts, 0, sizeof counts);
    REQUIRE(kz_plan_size(plan) == 4);
    REQUIRE(kz_harness_run(plan, &(kz_sink){.result = refuse}, NULL) == KZ_ENVIRONMENT);
    REQUIRE(strcmp(kz_message(), "the sink is full") == 0);
    pid_t first = 0;
    for (int round = 0; round < 2; round++) {
        char log[32] = "";
        kz_totals totals;
        REQUIRE(kz_harness_run(plan, &(kz_sink){on_run, on_result, on_case, on_run, log},
                               &totals) == KZ_FAILED);
        REQUIRE(strcmp(log, "|rrpfrrpf|") == 0 && totals.passed == 2 && totals.failed == 2);
        first = first ? first : worker();
        REQUIRE(first > 0 && worker() == first);
    }
    kz_plan_free(plan);
    kz_harness_close(harness);
}

static kz_status stop_at_failure(void *status, const kz_result *result) {
    REQUIRE(kz_is_failure(result->verdict) == (strcmp(result->variant->name, "wrong") == 0));
    return kz_is_failure(result->verdict) ? *(kz_status *)status : KZ_OK;
}

/* These two are also what a worker's fault comes back as. */
static void a_sink_ends_the_run(void) {
    kz_status statuses[] = {KZ_FAILED, KZ_DEVICE_LOST};
    kz_harness *harness = open_with(&kz_variant_invert_wrong);
    kz_plan *plan;
    kz_totals totals;
    OK(kz_harness_plan(
        harness,
        &(kz_request){sizeof(kz_request), KZ_CHECK, WORDS("invert", "count=1,2"), .device = "cpu"},
        &plan));
    for (int i = 0; i < KZ_COUNT(statuses); i++) {
        kz_sink sink = {.result = stop_at_failure, .closure = &statuses[i]};
        REQUIRE(kz_harness_run(plan, &sink, &totals) == statuses[i] && totals.failed == 1);
    }
    kz_plan_free(plan);
    kz_harness_close(harness);
}

static void do_nothing(int number) {}

static void signals_take_no_time_from_a_kernel(void) {
    kz_harness *harness = open_with(&kz_variant_invert_slow);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    ualarm(100, 100);
    OK(run_request(harness,
                   (kz_request){.selection = WORDS("invert/slow", "count=9"), .timeout = 5}));
    ualarm(0, 0);
    kz_harness_close(harness);
}

static void the_worker_follows_the_folder(void) {
    kz_harness *harness = open_with(NULL);
    OK(check(harness, "invert/right"));
    REQUIRE(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    OK(run_request(harness, (kz_request){.selection = WORDS("invert", "count=9"), .dump = "out"}));
    REQUIRE(access("out/invert/right/y.npy", R_OK) == 0);
    kz_harness_close(harness);
}

static void numbers_keep_their_point(void) {
    kz_harness *harness = open_with(NULL);
    REQUIRE(setlocale(LC_ALL, "de_DE") && *localeconv()->decimal_point == ',');
    OK(run_request(harness, (kz_request){.selection = WORDS("hs_update/cpu", "x_size=4", "d_size=4",
                                                            "noise=0.25")}));
    REQUIRE(kz_real(&last.c, "noise") == 0.25 && strstr(last.axes, "noise=0.25"));
    kz_harness_close(harness);
}

static void *check_in_thread(void *harness) {
    for (int i = 0; i < 3; i++)
        OK(check(harness, "invert/right"));
    return NULL;
}

/* A worker ends with the thread that started it, or at another's hand. No variant is to blame. */
static void a_lost_worker_is_replaced(void) {
    kz_harness *harnesses[] = {open_with(NULL), open_with(NULL)};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        REQUIRE(pthread_create(&threads[i], NULL, check_in_thread, harnesses[i]) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    kz_harness_close(harnesses[1]);
    OK(check(harnesses[0], "invert/right"));
    siginfo_t ended;
    pid_t idle = worker();
    REQUIRE(idle > 0 && kill(idle, SIGKILL) == 0 &&
            waitid(P_PID, idle, &ended, WEXITED | WNOWAIT) == 0);
    OK(check(harnesses[0], "invert/right"));
    kz_harness_close(harnesses[0]);
}

static void interrupt(int number) {
    interrupted = 1;
}

static void a_hang_ends(void) {
    kz_harness *harness = open_with(&kz_variant_invert_hang);
    REQUIRE(run_request(harness, (kz_request){.selection = WORDS("invert/hang", "count=9"),
                                              .timeout = 0.1}) == KZ_FAILED);
    REQUIRE(last.verdict == KZ_TIMEOUT);
    signal(SIGALRM, interrupt);
    ualarm(200000, 0);
    REQUIRE(check(harness, "invert/hang") == KZ_INTERRUPTED);
    interrupted = 0;
    OK(check(harness, "invert/right"));
    kz_harness_close(harness);
    signal(SIGALRM, SIG_DFL);
}

static void mistakes_are_refused(void) {
    kz_harness *harness;
    REFUSED(kz_harness_open(&(kz_harness_settings){0}, &harness), "sizeof");
    REQUIRE(!harness);
    REFUSED(kz_harness_open(&(kz_harness_settings){sizeof(kz_harness_settings),
                                                   .argv = (char *[]){"program", "--worker", NULL}},
                            &harness),
            "kz_worker_main");
    OK(kz_harness_open(NULL, &harness));
    REFUSED(kz_harness_add_op(harness, &kz_op_invert), "`argv`");
    kz_harness_close(harness);

    /* The worker would test the function that the copy started with, and not this one. */
    static struct kz_typed_invert_right changed = {"invert", "changed", .run = right};
    changed.run = wrong;
    harness = open_with(NULL);
    REFUSED(kz_harness_add_variant(harness, &changed), "no constant");
    REFUSED(kz_harness_add_variant(harness, &kz_variant_invert_right), "taken");
    REFUSED(run_request(harness, (kz_request){.suite = "quik"}), "quick");
    REFUSED(run_request(harness, (kz_request){.purpose = KZ_BENCH, .fence = "end"}),
            "only a check");
    OK(kz_harness_add_variant(harness, &kz_variant_invert_wrong));
    OK(check(harness, "invert/right"));
    REFUSED(kz_harness_add_variant(harness, &kz_variant_invert_crash), "first plan");
    kz_harness_close(harness);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        SCENARIO(two_handles),
        SCENARIO(only_a_pass_has_a_time),
        SCENARIO(a_plan_runs_again),
        SCENARIO(a_lost_worker_is_replaced),
        SCENARIO(a_hang_ends),
        SCENARIO(mistakes_are_refused),
        SCENARIO(a_sink_ends_the_run),
        SCENARIO(signals_take_no_time_from_a_kernel),
        SCENARIO(the_worker_follows_the_folder),
        SCENARIO(numbers_keep_their_point),
    };
    return play(argc, argv, scenarios, KZ_COUNT(scenarios));
}
