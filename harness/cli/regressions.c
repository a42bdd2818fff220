/* `regressions`: list, accept or remeasure the slowdowns in the history. */
#include "cli/streams.h"
#include "history/regression_list.h"

typedef struct {
    const char *device, *commit, *because;
    bool dirty, accepted, accept, revoke, remeasure, markdown;
} settings;

static kz_status find_devices(const void *closure, kz_local_devices *devices) {
    const kz_options *options = closure;
    int gpus = 0;
    KZ_TRY(kz_harness_count_gpus(options->harness, &gpus));
    for (int device = KZ_CPU_INDEX; device < gpus; device++) {
        kz_device_info info;
        if (kz_harness_describe_device(options->harness, device, &info) == KZ_OK)
            KZ_TRY(KZ_ADD(devices, (kz_local_device){kz_device_word(&info), info.uuid}));
        else
            kz_notice("%s", kz_message());
    }
    return KZ_OK;
}

static kz_status answer(const kz_options *options, kz_regression_list *list) {
    const settings *own = options->own;
    kz_status status = kz_list_regressions(list, kz_database_path(options));
    if (status != KZ_OK || own->remeasure)
        kz_write_unjudged(list, stderr);
    KZ_TRY(status);
    if (own->remeasure)
        return kz_write_remeasures(list, options->program, options->loads.words,
                                   options->loads.count, stdout);
    kz_streams streams = kz_standard_streams(options, own->markdown);
    KZ_TRY(kz_write_regressions(list, &streams));
    return list->counts[KZ_REGRESSION_CONFIRMED] > 0 && !own->revoke ? KZ_FAILED : KZ_OK;
}

static kz_status run(const kz_options *options) {
    const settings *own = options->own;
    if (own->accept + own->revoke + own->remeasure > 1)
        return kz_fail(KZ_BAD_INPUT, "give only one of --accept, --revoke and --remeasure");
    if (own->remeasure && options->json)
        return kz_fail(KZ_BAD_INPUT, "--remeasure prints commands, not JSON");
    if (own->markdown && (options->json || own->accept || own->revoke || own->remeasure))
        return kz_fail(KZ_BAD_INPUT,
                       "--markdown goes with none of --json, --accept, --revoke and --remeasure");
    if (own->because && !own->accept)
        return kz_fail(KZ_BAD_INPUT, "--because goes with --accept");
    kz_regression_list list = {{options->registry, &options->query},
                               options->label,
                               own->device,
                               own->commit,
                               .with_dirty = own->dirty,
                               .with_accepted = own->accepted,
                               .accept = own->accept,
                               .revoke = own->revoke,
                               .because = own->because,
                               .listener = &kz_console,
                               .find_devices = find_devices,
                               .closure = options};
    kz_status status = answer(options, &list);
    kz_free_regression_list(&list);
    return status;
}

static const settings defaults;

#define FIELD(name) offsetof(settings, name)

static const kz_option own_options[] = {
    {"--device", "NAME", kz_text_option, FIELD(device),
     "only this model (H200), card (its UUID), or device of this host (cpu, 0)"},
    {"--commit", "ID", kz_text_option, FIELD(commit), "only slowdowns with this first bad commit"},
    {"--dirty", NULL, kz_flag_option, FIELD(dirty),
     "take in changed trees and the runs of compare --base"},
    {"--accept", NULL, kz_flag_option, FIELD(accept),
     "record that the selected confirmed regressions are intended"},
    {"--because", "TEXT", kz_label_option, FIELD(because), "the reason, kept with the acceptance"},
    {"--accepted", NULL, kz_flag_option, FIELD(accepted), "list the accepted ones too"},
    {"--revoke", NULL, kz_flag_option, FIELD(revoke), "take back the selected acceptances"},
    {"--remeasure", NULL, kz_flag_option, FIELD(remeasure),
     "print a bench command for each unconfirmed jump on this host"},
    {"--markdown", NULL, kz_flag_option, FIELD(markdown),
     "print the verdict and the slowdowns as a comment of at most 60 KB"},
    {0}};

KZ_COMMAND(
    regressions, .order = 90, .run = run, .arguments = KZ_SELECTION, .selects = true,
    .summary = "find the slowdowns in the history, and their causes",
    .description =
        "Looks for steps, drifts and erratic runs in the times of each variant, case, mode, card\n"
        "and label, in the order of their commits. Lists the slowdowns that still stand, and\n"
        "exits 1 if one is confirmed and not accepted. A jump that is too recent to be sure of\n"
        "is listed as unconfirmed.\n",
    .examples = "  kzoo regressions --label nightly\n"
                "  kzoo regressions OP/naive --commit 1f3a9c2 --accept --because 'exact rounding'\n"
                "  kzoo regressions --label nightly --remeasure | sh\n",
    .shared = "--db --label --json --load", KZ_OWN(own_options, defaults));
