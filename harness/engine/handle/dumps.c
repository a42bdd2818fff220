#include "handle/dumps.h"

#include "support/files.h"
#include "support/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

kz_status kz_prepare_dumps(const char *folder) {
    const size_t longest = sizeof((kz_dump_order){0}.root) - 1;
    if (!folder)
        return KZ_OK;
    if (!*folder || strlen(folder) > longest)
        return kz_fail(KZ_BAD_INPUT, "--dump takes a path of up to %zu bytes", longest);
    KZ_TRY(kz_make_folders(folder));
    if (access(kz_join(folder, ".").text, W_OK) != 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot dump into %s: %s", folder, strerror(errno));
    return KZ_OK;
}

void kz_order_dump(const kz_plan *plan, kz_job *job, bool is_only_case) {
    if (!plan->request.dump)
        return;
    job->dump = (kz_dump_order){.passes = is_only_case};
    kz_append(job->dump.root, sizeof job->dump.root, "%s", plan->request.dump);
    /* A sanitizer's verdicts come many cases late, so its worker cannot know which is the first. */
    for (int i = 0; i < job->trials.count && (is_only_case || job->placement != KZ_BARE); i++)
        job->dump.wanted[i] = !plan->dumped_failure[job->trials.items[i].variant];
}

static kz_status dump_inputs(const kz_registry *registry, const kz_job *job,
                             const kz_trial_result *result, const char *folder) {
    kz_case c = kz_job_case(registry, job);
    kz_layout layout;
    kz_buffers inputs;
    void *block;
    KZ_TRY(kz_case_layout(&c, &layout));
    kz_status status =
        kz_make_host_inputs(&c, result->ended_on, &job->inputs, &layout, &inputs, &block);
    if (status == KZ_OK)
        status = kz_dump(folder, &inputs, NULL);
    free(block);
    return status;
}

kz_status kz_finish_dump(kz_plan *plan, const kz_job *job, const kz_trial_result *result) {
    if (!job->dump.root[0])
        return KZ_OK;
    const kz_registry *registry = plan->registry;
    kz_dump_folder folder = kz_dump_folder_of(&job->dump, registry, &job->trials, result->trial);
    bool *failed = &plan->dumped_failure[job->trials.items[result->trial].variant];
    bool is_due = kz_is_failure(result->verdict) && (job->dump.wanted[result->trial] || !*failed);
    *failed |= is_due;
    if (result->dumped) {
        kz_tell(plan->listener, "wrote the buffers to %s", folder.path);
    } else if (is_due) {
        kz_status status = dump_inputs(registry, job, result, folder.path);
        if (status != KZ_OK)
            return kz_fail(status == KZ_NO_MEMORY ? KZ_ENVIRONMENT : status, "%s", kz_message());
        kz_tell(plan->listener, "wrote the inputs to %s; there are no outputs to write",
                folder.path);
    }
    return KZ_OK;
}
