#include "handle/payloads.h"

#include "load/hosted.h"
#include "support/files.h"

#include <errno.h>
#include <sys/mman.h>

static const kz_op *const no_ops[1];
static const kz_registered no_variants[1];
static const kz_registry empty = {no_ops, 0, no_variants, 0};

/* ---- The parent's side ---- */

kz_status kz_make_payload(int *payload) {
    *payload = kz_above_streams(memfd_create("kzoo-payload", MFD_CLOEXEC));
    return *payload >= 0
               ? KZ_OK
               : kz_fail(KZ_ENVIRONMENT, "cannot make a file in memory: %s", strerror(errno));
}

kz_status kz_open_for_payloads(const char *const *program, int payload,
                               const volatile sig_atomic_t *interrupted, kz_harness **harness) {
    static char *no_arguments[1];
    kz_harness_settings settings = {sizeof settings, no_arguments, &empty,
                                    .interrupted = interrupted};
    KZ_TRY(kz_open_hosted(&settings, &(kz_python_host){0}, harness));
    kz_harness *h = *harness;
    for (; *program; program++)
        kz_add_word(&h->worker_program, "%s", *program);
    h->runner.recipe = (kz_worker_recipe){.program = h->worker_program.words, .payload = payload};
    return KZ_OK;
}

kz_status kz_load_payload(kz_harness *harness, int device, double timeout) {
    harness->runner.patience.launch_seconds = timeout;
    stat(".", &harness->runner.worker.folder); /* the payload takes the worker there */
    KZ_TRY(kz_runner_open(&harness->runner, device));
    return kz_runner_load(&harness->runner);
}

kz_status kz_adopt_payload(kz_harness *harness, const kz_python_host *host, bool recorded) {
    kz_loader *loader = &harness->loader;
    KZ_TRY(kz_replace_python(loader, host));
    harness->is_sealed = false;
    if (strcmp(kz_fingerprint(&loader->registrar.registry).text, harness->runner.payload.text) != 0)
        return kz_fail(KZ_ENVIRONMENT, "the worker has loaded other code than it was sent");
    const char *file = host->variants[0].file;
    return recorded ? kz_note_origin(&loader->origins, file, file) : KZ_OK;
}

void kz_drop_payload(kz_harness *harness) {
    kz_runner *runner = &harness->runner;
    kz_replace_python(&harness->loader, NULL);
    if (!runner->worker.has_device || !runner->worker.pid || kz_runner_load(runner) != KZ_OK)
        kz_runner_close(runner);
    runner->payload = (kz_word){""};
}

void kz_disown_harness(kz_harness *harness) {
    kz_disown_worker(&harness->runner.worker);
}

/* ---- The worker's side ---- */

static struct {
    kz_loader loader;
    kz_payload_reader read;
} served;

static kz_status load(kz_word *fingerprint) {
    const kz_python_host *host = NULL;
    kz_forget_hosted_trials();
    kz_replace_python(&served.loader, NULL);
    KZ_TRY(served.read(&host));
    KZ_TRY(kz_replace_python(&served.loader, host));
    *fingerprint = kz_fingerprint(&served.loader.registrar.registry);
    return KZ_OK;
}

kz_status kz_serve_payloads(char **argv, kz_payload_reader read, kz_object *rehearse) {
    static const kz_listener silent;
    served.read = read;
    KZ_TRY(kz_open_loader(&served.loader, &empty, &silent, NULL));
    KZ_TRY(kz_enter_python(rehearse));
    kz_status status = kz_serve_parent(argv, &served.loader.registrar.registry, load);
    kz_leave_python();
    return status;
}
