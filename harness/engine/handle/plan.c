/* From a request to its cases and its devices. */
#include "handle/plan.h"

#include "handle/dumps.h"
#include "support/listener.h"

#include <stdlib.h>

static const char *const *keep_list(kz_words *kept, const char *const *words) {
    kz_add_words(kept, words);
    return kept->words;
}

kz_status kz_start_plan(kz_harness *harness, const kz_request *request, kz_plan **plan) {
    kz_plan *p = *plan = calloc(1, sizeof *p);
    if (!p)
        return kz_out_of_memory();
    p->harness = harness;
    p->registry = kz_harness_registry(harness);
    p->listener = &harness->settings.listener;
    kz_request *r = &p->request;
    KZ_TRY(kz_copy_sized(r, sizeof *r, request, "request"));
    r->selection = keep_list(&p->selection, r->selection);
    r->except = keep_list(&p->except, r->except);
    r->inputs = keep_list(&p->inputs, r->inputs);
    const char **texts[] = {&r->device, &r->suite, &r->mode, &r->fence, &r->sanitizer, &r->dump};
    for (int i = 0; i < KZ_COUNT(texts); i++)
        *texts[i] = *texts[i] ? kz_add_word(&p->texts, "%s", *texts[i]) : NULL;
    r->timeout = r->timeout == 0 ? KZ_DEFAULT_TIMEOUT : r->timeout;
    KZ_TRY(kz_read_request(r, harness->settings.in_process, &p->choices));
    return r->only_loaded ? kz_keep_only_loaded(harness, &p->choices.query) : KZ_OK;
}

void kz_plan_free(kz_plan *plan) {
    if (!plan)
        return;
    free(plan->sanitizer);
    kz_close_files(&plan->files);
    kz_free_case_plan(&plan->cases[KZ_DEVICE_CPU]);
    kz_free_case_plan(&plan->cases[KZ_DEVICE_CUDA]);
    kz_words *lists[] = {&plan->selection, &plan->except, &plan->inputs, &plan->texts};
    for (int i = 0; i < KZ_COUNT(lists); i++)
        kz_free_words(lists[i]);
    free(plan);
}

/* ---- Devices ---- */

static bool has_gpu_variants(const kz_plan *p) {
    const kz_case_plan *cases = &p->cases[KZ_DEVICE_CUDA];
    for (const kz_op_plan *op = cases->ops; op < cases->ops + cases->op_count; op++)
        for (int t = 0; t < op->trials.count; t++)
            if (p->registry->variants[op->trials.items[t].variant].variant->device ==
                KZ_DEVICE_CUDA)
                return true;
    return false;
}

static kz_status choose_devices(kz_plan *p) {
    const kz_choices *c = &p->choices;
    p->first_device = p->last_device = c->device;
    if (c->device == KZ_CPU_INDEX)
        return KZ_OK;
    int gpus = 0;
    KZ_TRY(kz_harness_count_gpus(p->harness, &gpus));
    if (gpus == 0 && (c->require_gpu || c->device >= 0))
        return kz_fail(KZ_ENVIRONMENT, "no GPU: %s", kz_message());
    if (c->device >= gpus)
        return kz_fail(KZ_ENVIRONMENT, "there is no GPU %d; the last is %d", c->device, gpus - 1);
    if (gpus == 0)
        kz_tell(p->listener, "no GPU (%s); running on the CPU", kz_message());
    if (c->device == KZ_ALL_DEVICES) {
        p->first_device = p->sanitizer ? 0 : KZ_CPU_INDEX;
        p->last_device = gpus - 1;
    } else if (c->device == KZ_DEFAULT_DEVICE) {
        bool use_gpu = gpus > 0 && (c->require_gpu || has_gpu_variants(p));
        p->first_device = p->last_device = use_gpu ? 0 : KZ_CPU_INDEX;
    }
    return KZ_OK;
}

kz_status kz_finish_plan(kz_plan *plan) {
    kz_harness *h = plan->harness;
    if (h->settings.in_process && h->loader.python.host.count > 0 && !h->loader.python.host.call)
        return kz_fail(KZ_BAD_INPUT, "Python variants run only in a worker, not `in_process`");
    KZ_TRY(kz_prepare_dumps(plan->request.dump));
    if (plan->choices.sanitizer != KZ_NO_SANITIZER)
        KZ_TRY(kz_open_sanitizer(plan->choices.sanitizer, &h->runner, &plan->sanitizer));
    KZ_TRY(choose_devices(plan));
    kz_seal(h);
    return KZ_OK;
}

/* ---- Cases ---- */

static kz_status admit_files(kz_plan *p, const kz_case_plan *cases) {
    KZ_TRY(kz_admit_files(&p->files, p->registry, cases));
    for (char *rest = p->files.notes; *rest;)
        kz_tell(p->listener, "%s", strsep(&rest, "\n"));
    return KZ_OK;
}

static kz_status plan_cases(kz_plan *p) {
    kz_purpose purpose = p->request.purpose;
    kz_suite suite = p->choices.suite;
    kz_query *query = &p->choices.query;
    if (p->inputs.count > 0) {
        if (suite != KZ_NO_SUITE)
            return kz_fail(KZ_BAD_INPUT, "--suite contradicts --input, whose files fix the shapes");
        KZ_TRY(kz_open_files(p->inputs.words, p->inputs.count, &p->files));
        query->fit = kz_fit_to_files;
        query->closure = &p->files;
    } else if (suite == KZ_NO_SUITE && query->axis_count == 0 && purpose != KZ_PROFILE) {
        suite = purpose == KZ_BENCH ? KZ_SUITE_QUICK : KZ_SUITE_EDGE;
    }
    for (kz_device_kind kind = KZ_DEVICE_CPU; kind <= KZ_DEVICE_CUDA; kind++) {
        kz_case_plan *cases = &p->cases[kind];
        KZ_TRY(kz_plan_cases(p->registry, query, suite, kind, p->request.seed, cases));
        /* With no suite, both kinds have the same cases. */
        if (query->fit && kind == KZ_DEVICE_CPU)
            KZ_TRY(admit_files(p, cases));
        if (purpose == KZ_PROFILE &&
            (cases->op_count != 1 || cases->case_count != 1 || cases->ops[0].trials.count != 1))
            return kz_fail(KZ_BAD_INPUT,
                           "profile takes one OP/VARIANT, and one value for each axis or knob");
        kz_restrict_plan(p->registry, kind, cases);
    }
    return KZ_OK;
}

kz_status kz_harness_plan(kz_harness *harness, const kz_request *request, kz_plan **plan) {
    kz_status status = kz_start_plan(harness, request, plan);
    if (status == KZ_OK)
        status = plan_cases(*plan);
    if (status == KZ_OK)
        status = kz_finish_plan(*plan);
    if (status != KZ_OK) {
        kz_plan_free(*plan);
        *plan = NULL;
    }
    return status;
}

int64_t kz_plan_size(const kz_plan *plan) {
    int64_t size = 0;
    for (int device = plan->first_device; device <= plan->last_device; device++) {
        const kz_case_plan *cases = &plan->cases[kz_kind_of(device)];
        for (int i = 0; i < cases->op_count; i++)
            size += (int64_t)cases->ops[i].case_count * cases->ops[i].trials.count;
    }
    return size;
}
