#include "cli/campaign.h"

#include "cli/console.h"
#include "cli/setup.h"
#include "cli/table.h"
#include "load/origins.h"

#include <inttypes.h>
#include <string.h>

kz_status kz_open_campaign(kz_campaign *campaign, const kz_case_plan *gpu_plan) {
    const kz_options *options = campaign->options;
    kz_runner *runner = &campaign->runner;
    campaign->start = kz_seconds();
    KZ_TRY(kz_open_dumps(&campaign->dumps, options));
    kz_prepare_runner(options, runner);
    runner->in_process |= campaign->purpose == KZ_PROFILE;
    if (!runner->in_process)
        kz_catch_signals();
    if (options->sanitizer != KZ_NO_SANITIZER)
        KZ_TRY(kz_open_sanitizer(options->sanitizer, runner, &campaign->sanitizer));
    KZ_TRY(kz_choose_devices(options, gpu_plan, runner, &campaign->first_device,
                             &campaign->last_device));
    if (campaign->stores || options->json)
        kz_settle_origins(options->commit);
    if (campaign->stores)
        return kz_open_for_writing(options, &campaign->db);
    return options->json ? kz_open_database(&campaign->db, NULL, true) : KZ_OK;
}

void kz_close_campaign(kz_campaign *campaign) {
    kz_runner_close(&campaign->runner);
    kz_close_sanitizer(campaign->sanitizer);
    kz_close_dumps(&campaign->dumps);
    kz_close_database(&campaign->db);
}

kz_status kz_begin_device(kz_campaign *campaign, int device, kz_stored_run run) {
    const kz_options *options = campaign->options;
    kz_runner *runner = &campaign->runner;
    KZ_TRY(campaign->sanitizer ? kz_open_sanitized_device(campaign->sanitizer, device)
                               : kz_runner_open(runner, device));
    char versions[sizeof runner->reply.versions] = "";
    run.command = options->command->name;
    run.label = options->label ? options->label : "default";
    run.commit_id = kz_main_origin()->commit_id;
    run.device = &runner->info;
    run.versions = versions;
    run.sanitizer = kz_sanitizer_names[options->sanitizer];
    if (!options->json)
        kz_print_device(run.device);
    /* The versions come from loading the libraries, which under a sanitizer is slow. */
    if (campaign->stores && !campaign->sanitizer) {
        KZ_TRY(kz_runner_ask(runner, KZ_VERSIONS));
        memcpy(versions, runner->reply.versions, sizeof versions);
    }
    if (campaign->purpose == KZ_BENCH) {
        KZ_TRY(kz_runner_ask(runner, KZ_CEILINGS));
        run.ceilings = runner->reply.ceilings;
        if (!options->json)
            kz_print_ceilings(run.device, &run.ceilings, (kz_mode)options->mode);
    }
    return campaign->db.sql ? kz_begin_run(&campaign->db, &run, &campaign->run_id) : KZ_OK;
}

kz_placement kz_chosen_placement(const kz_options *options) {
    if (options->sanitizer != KZ_NO_SANITIZER)
        return KZ_BARE;
    return options->fence == KZ_ANY_FENCE ? KZ_GUARDED : (kz_placement)options->fence;
}

kz_status kz_keep_result(kz_campaign *campaign, const kz_job *job, const kz_trial_result *result,
                         bool shown) {
    const kz_options *options = campaign->options;
    if (campaign->db.sql) {
        char detail[KZ_EXPLANATION_SIZE];
        kz_explain(&(kz_outcome){options, &campaign->runner.info, job}, result, detail);
        kz_stored_result stored = {campaign->run_id, options->registry, job, result, detail};
        stored.revision = kz_origin_of(job->trials.items[result->trial].variant);
        KZ_TRY(kz_store_result(&campaign->db, &stored));
        if (options->json && shown) {
            kz_clear_progress();
            KZ_TRY(kz_print_result(&campaign->db, stored.id, stdout));
            fflush(stdout);
        }
    }
    campaign->counts[result->verdict]++;
    return kz_finish_dump(&campaign->dumps, job, result);
}

kz_status kz_conclude(const kz_campaign *campaign, kz_status status) {
    const int64_t *counts = campaign->counts;
    int64_t failed = counts[KZ_FAIL] + counts[KZ_CRASH] + counts[KZ_TIMEOUT];
    if (counts[KZ_PASS] + failed + counts[KZ_SKIP] > 0) {
        kz_clear_progress();
        fprintf(campaign->options->json ? stderr : stdout,
                "\n%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " skipped in %.1f s%s%s\n",
                counts[KZ_PASS], failed, counts[KZ_SKIP], kz_seconds() - campaign->start,
                campaign->stores ? "; stored in " : "", campaign->stores ? campaign->db.path : "");
    }
    if (status == KZ_FAILED)
        kz_notice("%s", kz_message());
    if (status != KZ_OK || failed)
        return status != KZ_OK ? status : KZ_FAILED;
    if (counts[KZ_PASS] == 0)
        return kz_fail(KZ_ENVIRONMENT, counts[KZ_SKIP] ? "every case was skipped"
                                                       : "nothing that was selected runs here");
    return KZ_OK;
}
