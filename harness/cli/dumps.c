#include "cli/dumps.h"

#include "cli/console.h"
#include "support/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

kz_status kz_open_dumps(kz_dumps *dumps, const kz_options *options) {
    const size_t longest = sizeof((kz_dump_order){0}.root) - 1;
    *dumps = (kz_dumps){options};
    if (!options->dump)
        return KZ_OK;
    if (strlen(options->dump) > longest)
        return kz_fail(KZ_BAD_INPUT, "--dump takes a path of up to %zu bytes", longest);
    char inside[sizeof(kz_dump_folder)] = "";
    kz_append(inside, sizeof inside, "%s/.", options->dump);
    KZ_TRY(kz_make_folders(options->dump));
    if (access(inside, W_OK) != 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot dump into %s: %s", options->dump, strerror(errno));
    dumps->failed = calloc((size_t)options->registry->variant_count + 1, sizeof *dumps->failed);
    return dumps->failed ? KZ_OK : kz_out_of_memory();
}

void kz_close_dumps(kz_dumps *dumps) {
    free(dumps->failed);
}

void kz_order_dump(const kz_dumps *dumps, kz_job *job, bool is_only_case) {
    if (!dumps->failed)
        return;
    job->dump = (kz_dump_order){.passes = is_only_case};
    kz_append(job->dump.root, sizeof job->dump.root, "%s", dumps->options->dump);
    /* A sanitizer's verdicts come many cases late, so its worker cannot know which is the first. */
    for (int i = 0; i < job->trials.count && (is_only_case || job->placement != KZ_BARE); i++)
        job->dump.wanted[i] = !dumps->failed[job->trials.items[i].variant];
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

kz_status kz_finish_dump(kz_dumps *dumps, const kz_job *job, const kz_trial_result *result) {
    if (!job->dump.root[0])
        return KZ_OK;
    const kz_registry *registry = dumps->options->registry;
    kz_dump_folder folder = kz_dump_folder_of(&job->dump, registry, &job->trials, result->trial);
    bool *failed = &dumps->failed[job->trials.items[result->trial].variant];
    bool is_due = kz_is_failure(result->verdict) && (job->dump.wanted[result->trial] || !*failed);
    *failed |= is_due;
    if (result->dumped) {
        kz_notice("wrote the buffers to %s", folder.path);
    } else if (is_due) {
        kz_status status = dump_inputs(registry, job, result, folder.path);
        if (status != KZ_OK)
            return kz_fail(status == KZ_NO_MEMORY ? KZ_ENVIRONMENT : status, "%s", kz_message());
        kz_notice("wrote the inputs to %s; there are no outputs to write", folder.path);
    }
    return KZ_OK;
}
