#include "sweep/sweep.h"

#include "model/durations.h"
#include "support/listener.h"
#include "sweep/device.h"
#include "sweep/junit.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEFAULT_BUDGET = 60 };

struct kz_sweep {
    kz_plan *plan; /* of the edge cases */
    kz_case_plan huge[2];
    kz_sweep_settings settings;
    kz_word seed;
    kz_junit junit;
    double end;
    kz_device_sweep device;
};

kz_word kz_shard_text(kz_shard shard) {
    return shard.count ? kz_format("%d/%d", shard.index, shard.count) : kz_format("1/1");
}

static kz_status plan_cases(kz_sweep *s) {
    kz_plan *p = s->plan;
    kz_query *query = &p->choices.query;
    kz_suite suite = p->choices.suite;
    if (suite == KZ_SUITE_QUICK || suite == KZ_SUITE_FULL)
        return kz_fail(KZ_BAD_INPUT, "sweep takes --suite edge or huge; `check` runs the others");
    /* With some axes held, many of the listed cases make no sense, but not all of them may. */
    query->lenient = true;
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        KZ_TRY(kz_plan_cases(p->registry, query, KZ_SUITE_EDGE, kind, p->request.seed,
                             &p->cases[kind]));
        if (p->cases[kind].case_count == 0)
            return kz_fail(KZ_BAD_INPUT, "%s", kz_message());
        kz_restrict_plan(p->registry, kind, &p->cases[kind]);
        if (suite == KZ_SUITE_HUGE)
            KZ_TRY(kz_plan_cases(p->registry, query, suite, kind, p->request.seed, &s->huge[kind]));
        kz_restrict_plan(p->registry, kind, &s->huge[kind]);
    }
    return KZ_OK;
}

kz_status kz_open_sweep(kz_harness *harness, const kz_request *request,
                        const kz_sweep_settings *settings, kz_sweep **opened) {
    kz_sweep *s = *opened = calloc(1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    s->settings = *settings;
    s->seed = kz_format("%" PRIu64, request->seed);
    KZ_TRY(kz_start_plan(harness, request, &s->plan));
    KZ_TRY(plan_cases(s));
    KZ_TRY(kz_open_junit(&s->junit, settings->junit));
    double unless_given = settings->cases < 0 ? DEFAULT_BUDGET : KZ_LONGEST_BUDGET;
    s->end = kz_seconds() + (settings->budget > 0 ? settings->budget : unless_given);
    return kz_finish_plan(s->plan);
}

kz_status kz_close_sweep(kz_sweep *sweep, kz_status status) {
    if (!sweep)
        return status;
    if (status > KZ_FAILED)
        kz_write_junit_suite(&sweep->junit, "kzoo",
                             (const char *const[][2]){{"seed", sweep->seed.text}, {0}},
                             &(kz_junit_test){"kzoo", "sweep", KZ_JUNIT_ERROR, kz_message()}, 1);
    kz_status closed = kz_close_junit(&sweep->junit);
    kz_free_case_plan(&sweep->huge[KZ_DEVICE_CPU]);
    kz_free_case_plan(&sweep->huge[KZ_DEVICE_CUDA]);
    kz_plan_free(sweep->plan);
    free(sweep);
    return closed == KZ_OK ? status : closed;
}

/* ---- JUnit ---- */

typedef char test_body[KZ_EXPLANATION_SIZE + 128];

static kz_junit_test describe(const kz_variant_summary *summary, const kz_result *result,
                              char *body) {
    const kz_totals *totals = &summary->totals;
    kz_junit_test test = {summary->variant->op, summary->variant->name, KZ_JUNIT_PASSED,
                          result->detail, body};
    kz_append_totals(totals, body, sizeof(test_body));
    if (totals->failed) {
        test.state = KZ_JUNIT_FAILURE;
        kz_append(body, sizeof(test_body), "\n%s\nrepeat: %s", result->detail, result->repeat);
    } else if (totals->passed == 0) {
        test.state = KZ_JUNIT_SKIPPED;
        test.message = kz_trial_count(totals) ? test.message : "no case reached it";
    }
    return test;
}

static kz_status write_junit(kz_sweep *s) {
    const kz_device_sweep *d = &s->device;
    const kz_run *run = &s->plan->run;
    kz_word shard = kz_shard_text(s->settings.shard);
    const char *const properties[][2] = {{"seed", s->seed.text},
                                         {"shard", shard.text},
                                         {"sanitizer", run->sanitizer ? run->sanitizer : "none"},
                                         {0}};
    kz_junit_test *tests = calloc((size_t)d->variant_count, sizeof *tests);
    test_body *bodies = calloc((size_t)d->variant_count, sizeof *bodies);
    bool has_room = tests && bodies;
    for (int i = 0; has_room && i < d->variant_count; i++) {
        const kz_variant_sweep *v = &d->variants[i];
        tests[i] = describe(v->summary, &v->result, bodies[i]);
        /* The trials of a case share its inputs and its reference, and so its time. */
        tests[i].seconds = v->op->seconds * v->share;
    }
    kz_write_junit_suite(&s->junit, run->device.name.text, properties, tests,
                         has_room ? d->variant_count : 0);
    free(tests);
    free(bodies);
    return has_room ? KZ_OK : kz_out_of_memory();
}

/* ---- Devices ---- */

static kz_status run_device(kz_sweep *s, int device) {
    kz_device_sweep *d = &s->device;
    const kz_sink *sink = &d->sink->results;
    KZ_TRY(kz_open_device_sweep(d));
    KZ_TRY(kz_begin_run(s->plan, device, sink));
    kz_status status = kz_sweep_device(d);
    KZ_TRY(d->sink->summary(sink->closure, d->ops, d->schedule.edge->op_count));
    if (status == KZ_OK)
        status = sink->end_run(sink->closure, &s->plan->run);
    if (d->unreached > 0)
        kz_tell(s->plan->listener,
                "the budget ended before %" PRId64 " of the past, edge and huge cases had run",
                d->unreached);
    KZ_TRY(write_junit(s));
    return status;
}

kz_status kz_run_sweep(kz_sweep *sweep, const kz_sweep_sink *sink, kz_totals *totals) {
    const kz_sweep_settings *settings = &sweep->settings;
    kz_plan *p = sweep->plan;
    kz_status status = KZ_OK;
    for (int device = p->first_device; device <= p->last_device && status == KZ_OK; device++) {
        kz_device_kind kind = kz_kind_of(device);
        if (p->cases[kind].case_count == 0)
            continue;
        /* The devices that are left share the time that is left. */
        double end = kz_seconds() + (sweep->end - kz_seconds()) / (p->last_device - device + 1);
        kz_schedule schedule = {p->registry,
                                &p->choices.query,
                                &p->cases[kind],
                                &sweep->huge[kind],
                                p->request.seed,
                                settings->shard.count ? settings->shard : (kz_shard){1, 1},
                                settings->cases < 0 ? INT64_MAX : (int64_t)settings->cases};
        sweep->device = (kz_device_sweep){p, sink, totals, schedule, end, settings->tally};
        status = run_device(sweep, device);
        sweep->end += sweep->device.end - end;
        kz_close_device_sweep(&sweep->device);
    }
    if (status == KZ_OK && kz_trial_count(totals) == 0)
        status = kz_fail(KZ_ENVIRONMENT, "nothing ran: the budget was too short, or none of what "
                                         "was selected falls to this shard and device");
    return kz_conclude(p, totals, status);
}
