#include "cli/setup.h"

#include "cli/console.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

void kz_prepare_runner(const kz_options *options, kz_runner *runner) {
    runner->registry = options->registry;
    runner->recipe = options->recipe;
    runner->in_process = options->in_process;
    runner->patience.launch_seconds = options->timeout;
}

static bool has_gpu_variants(const kz_registry *registry, const kz_case_plan *plan) {
    for (int i = 0; i < plan->op_count; i++)
        for (int v = 0; v < plan->ops[i].trials.count; v++)
            if (registry->variants[plan->ops[i].trials.items[v].variant].variant->device ==
                KZ_DEVICE_CUDA)
                return true;
    return false;
}

kz_status kz_choose_devices(const kz_options *options, const kz_case_plan *gpu_plan,
                            kz_runner *runner, int *first, int *last) {
    *first = *last = options->device;
    if (options->device == KZ_CPU_INDEX)
        return KZ_OK;
    int gpus = 0;
    KZ_TRY(kz_runner_count_gpus(runner, &gpus));
    if (gpus == 0 && (options->require_gpu || options->device >= 0))
        return kz_fail(KZ_ENVIRONMENT, "no GPU: %s", kz_message());
    if (options->device >= gpus)
        return kz_fail(KZ_ENVIRONMENT, "there is no GPU %d; the last is %d", options->device,
                       gpus - 1);
    if (gpus == 0)
        kz_notice("no GPU (%s); running on the CPU", kz_message());
    if (options->device == KZ_ALL_DEVICES) {
        *first = options->sanitizer == KZ_NO_SANITIZER ? KZ_CPU_INDEX : 0;
        *last = gpus - 1;
    } else if (options->device == KZ_DEFAULT_DEVICE) {
        bool use_gpu =
            gpus > 0 && (options->require_gpu || has_gpu_variants(options->registry, gpu_plan));
        *first = *last = use_gpu ? 0 : KZ_CPU_INDEX;
    }
    return KZ_OK;
}

static void note_signal(int number) {
    kz_interrupted = number;
}

void kz_catch_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < KZ_COUNT(signals); i++) {
        struct sigaction old, action = {.sa_handler = note_signal};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

kz_status kz_open_for_writing(const kz_options *options, kz_database *db) {
    const char *path = kz_database_path(options);
    bool is_default = strcmp(path, KZ_DEFAULT_DATABASE) == 0;
    kz_status status =
        is_default && mkdir("results", 0777) != 0 && errno != EEXIST
            ? kz_fail(KZ_ENVIRONMENT, "cannot make the folder of %s: %s", path, strerror(errno))
            : kz_open_database(db, path, true);
    if (is_default && status == KZ_ENVIRONMENT)
        return kz_fail(status, "%s; --db or KZOO_DB names another file", kz_message());
    KZ_TRY(status);
    return kz_add_new_axes(db, options->registry);
}
