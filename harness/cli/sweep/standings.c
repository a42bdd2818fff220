/* What a sweep found on one device, as a table and as JUnit XML. */
#include "cli/console.h"
#include "cli/sweep/sweeper.h"

#include <inttypes.h>
#include <stdlib.h>

/* A variant is in a trials once for each setting of its knobs. */
static bool is_first_setting(const kz_trial_list *trials, int i) {
    return i == 0 || trials->items[i].variant != trials->items[i - 1].variant;
}

static void print_variant(const kz_variant *variant, const kz_standing *standing) {
    int64_t passed = standing->counts[KZ_PASS], failed = kz_failures_of(standing);
    int64_t skipped = standing->counts[KZ_SKIP];
    printf("  %s%s%s %" PRId64,
           kz_style_code(failed   ? KZ_RED
                         : passed ? KZ_GREEN
                                  : KZ_YELLOW),
           variant->name, kz_style_code(KZ_PLAIN), passed);
    if (failed)
        printf(", %" PRId64 " failed", failed);
    if (skipped)
        printf(", %" PRId64 " skipped", skipped);
}

void kz_print_standings(const kz_sweeper *sweeper) {
    const kz_registry *registry = sweeper->schedule.registry;
    const kz_case_plan *plan = sweeper->schedule.edge;
    kz_clear_progress();
    printf("\n%s%-26s %8s %8s  %s%s\n", kz_style_code(KZ_DIM), "op", "cases", "seconds",
           "passes, by variant", kz_style_code(KZ_PLAIN));
    for (const kz_op_plan *op = plan->ops; op < plan->ops + plan->op_count; op++) {
        printf("%-26s %8" PRId64 " %8.1f", registry->ops[op->op]->name, sweeper->ops[op->op].cases,
               sweeper->ops[op->op].seconds);
        for (int i = 0; i < op->trials.count; i++) {
            int registered = op->trials.items[i].variant;
            if (is_first_setting(&op->trials, i))
                print_variant(registry->variants[registered].variant,
                              &sweeper->standings[registered]);
        }
        putchar('\n');
    }
}

typedef char test_body[KZ_EXPLANATION_SIZE];

static kz_junit_test describe(const kz_sweeper *sweeper, int registered, char *body) {
    const kz_campaign *c = sweeper->campaign;
    const kz_variant *variant = c->options->registry->variants[registered].variant;
    const kz_standing *standing = &sweeper->standings[registered];
    int64_t failed = kz_failures_of(standing);
    kz_junit_test test = {variant->op, variant->name, KZ_JUNIT_PASSED,
                          standing->result.findings.detail, body};
    kz_append(body, sizeof(test_body),
              "%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " skipped",
              standing->counts[KZ_PASS], failed, standing->counts[KZ_SKIP]);
    if (failed) {
        test.state = KZ_JUNIT_FAILURE;
        kz_append(body, sizeof(test_body), "\n%s\nrepeat: ", test.message);
        kz_append_repeat(&(kz_outcome){c->options, &c->runner.info, &standing->job},
                         &standing->result, body, sizeof(test_body));
    } else if (standing->counts[KZ_PASS] == 0) {
        test.state = KZ_JUNIT_SKIPPED;
        test.message = standing->counts[KZ_SKIP] ? test.message : "no case reached it";
    }
    return test;
}

kz_status kz_write_standings(const kz_sweeper *sweeper, const char *const (*properties)[2],
                             kz_junit *junit) {
    const kz_case_plan *plan = sweeper->schedule.edge;
    size_t most = (size_t)sweeper->schedule.registry->variant_count;
    kz_junit_test *tests = calloc(most, sizeof *tests);
    test_body *bodies = calloc(most, sizeof *bodies);
    bool has_room = tests && bodies;
    int count = 0;
    for (const kz_op_plan *op = plan->ops; has_room && op < plan->ops + plan->op_count; op++)
        for (int i = 0; i < op->trials.count; i++) {
            if (is_first_setting(&op->trials, i)) {
                tests[count] = describe(sweeper, op->trials.items[i].variant, bodies[count]);
                count++;
            }
            /* The variants of a case share its inputs and its reference, and so its time. */
            tests[count - 1].seconds += sweeper->ops[op->op].seconds / op->trials.count;
        }
    kz_write_junit_suite(junit, sweeper->campaign->runner.info.name.text, properties, tests, count);
    free(tests);
    free(bodies);
    return has_room ? KZ_OK : kz_out_of_memory();
}
