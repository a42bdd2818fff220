#include "cli/output.h"

#include "cli/console.h"
#include "cli/setup.h"
#include "model/results.h"
#include "support/host.h"

static bool has_store(const kz_output *output) {
    return output->stores || output->options->json;
}

static kz_status begin_run(void *closure, const kz_run *run) {
    kz_output *output = closure;
    const kz_options *options = output->options;
    output->table = (kz_results_table){stdout, run->device.kind, options->request.kernels};
    output->tags.command = options->command->name;
    output->tags.label = options->label ? options->label : "default";
    if (!options->json)
        kz_print_device(stdout, &run->device);
    if (!options->json && options->request.purpose == KZ_BENCH)
        kz_print_ceilings(stdout, run, options->request.mode ? options->request.mode : "cold");
    return has_store(output) ? kz_store_run(&output->db, run, &output->tags, &output->run_id)
                             : KZ_OK;
}

kz_status kz_keep_result(kz_output *output, const kz_result *result, bool shown) {
    int64_t id;
    if (!has_store(output))
        return KZ_OK;
    KZ_TRY(kz_store_result(&output->db, output->run_id, result, &id));
    if (!output->options->json || !shown)
        return KZ_OK;
    kz_clear_progress();
    KZ_TRY(kz_print_result(&output->db, id, stdout));
    fflush(stdout);
    return KZ_OK;
}

static kz_status take_result(void *output, const kz_result *result) {
    return kz_keep_result(output, result, true);
}

static kz_status end_case(void *closure, const kz_result *const *results, int count) {
    kz_output *output = closure;
    kz_clear_progress();
    if (!output->options->json && output->options->request.purpose == KZ_BENCH)
        kz_print_timed(&output->table, results, count);
    else if (!output->options->json)
        kz_print_checked(stdout, results, count);
    return KZ_OK;
}

static kz_status end_run(void *closure, const kz_run *run) {
    const kz_output *output = closure;
    return has_store(output) ? kz_finish_run(&output->db, output->run_id) : KZ_OK;
}

kz_status kz_open_output(kz_output *output, kz_sink *sink) {
    *sink = (kz_sink){begin_run, take_result, end_case, end_run, output};
    output->start = kz_seconds();
    /* Nothing could act on a signal while a kernel hangs in this process. */
    if (!output->options->in_process)
        kz_catch_signals();
    if (output->stores)
        return kz_open_for_writing(output->options, &output->db);
    return has_store(output) ? kz_open_database(&output->db, NULL, KZ_TO_CREATE) : KZ_OK;
}

void kz_print_totals(const kz_output *output, const kz_totals *totals) {
    char counts[128] = "";
    if (kz_trial_count(totals) == 0)
        return;
    kz_append_totals(totals, counts, sizeof counts);
    kz_clear_progress();
    fprintf(output->options->json ? stderr : stdout, "\n%s in %.1f s%s%s\n", counts,
            kz_seconds() - output->start, output->stores ? "; stored in " : "",
            output->stores ? output->db.path : "");
}
