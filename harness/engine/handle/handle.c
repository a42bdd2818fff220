/* Opening a handle, registering with it, and keeping its worker in step with what is registered. */
#include "handle/handle.h"

#include "model/results.h"
#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>

kz_status kz_copy_sized(void *to, size_t size, const void *from, const char *what) {
    size_t given = from ? *(const size_t *)from : 0;
    if (from && (given < sizeof given || given > size))
        return kz_fail(KZ_BAD_INPUT,
                       "the `size` of the %s is %zu; set it to the struct's sizeof, "
                       "which in this kzoo is %zu",
                       what, given, size);
    memset(to, 0, size);
    if (from)
        memcpy(to, from, given);
    return KZ_OK;
}

/* ---- The worker ---- */

static const char needs_argv[] = "give `argv` in the settings, and start main with kz_worker_main";

static kz_status find_installed_program(kz_words *program) {
    char path[PATH_MAX];
    kz_address library;
    if (!kz_find_address(needs_argv, &library) || !*library.object)
        return kz_fail(KZ_BAD_INPUT, "the harness is linked statically, so %s", needs_argv);
    if (kz_installed_path("bin/kzoo", path) != KZ_OK)
        KZ_TRY(kz_installed_path("kzoo", path));
    kz_add_word(program, "%s", path);
    return KZ_OK;
}

/* A worker that is already running has the registry of before. */
static kz_status prepare_worker(kz_harness *h) {
    kz_runner_close(&h->runner);
    kz_free_words(&h->worker_program);
    kz_free_words(&h->worker_words);
    kz_add_load_words(&h->loader, &h->worker_words);
    h->runner.recipe = (kz_worker_recipe){.extra = h->worker_words.words};
    if (h->loader.python.host.count > 0) {
        KZ_TRY(kz_python_command(&h->loader.scripts, &h->worker_program));
        kz_add_word(&h->worker_program, "kzoo");
    } else if (!h->settings.argv && !h->settings.in_process) {
        KZ_TRY(find_installed_program(&h->worker_program));
    }
    h->runner.recipe.program = h->worker_program.words;
    return KZ_OK;
}

bool kz_is_worker(int argc, char **argv) {
    return argc > 1 && strcmp(argv[1], KZ_WORKER_COMMAND) == 0;
}

/* What it loads stays until the process ends, since a kernel may have left threads running. */
int kz_serve_hosted(int argc, char **argv, const kz_registry *registry,
                    const kz_python_host *host) {
    static const kz_listener silent;
    static kz_loader loader;
    if (argc <= KZ_WORKER_EXTRA)
        return KZ_BAD_INPUT;
    if (kz_open_loader(&loader, registry, &silent, host) == KZ_OK &&
        kz_repeat_loads(&loader, argc - KZ_WORKER_EXTRA, argv + KZ_WORKER_EXTRA) == KZ_OK)
        return kz_serve_parent(argv, &loader.registrar.registry, NULL);
    fprintf(stderr, "kzoo: %s\n", kz_message());
    return KZ_ENVIRONMENT;
}

int kz_worker_main(int argc, char **argv, const kz_registry *registry) {
    return kz_serve_hosted(argc, argv, registry, NULL);
}

/* ---- Opening ---- */

static kz_status open_handle(kz_harness *h, const kz_harness_settings *given,
                             const kz_python_host *host) {
    static const sig_atomic_t never;
    kz_harness_settings *s = &h->settings;
    KZ_TRY(kz_copy_sized(s, sizeof *s, given, "settings"));
    /* Each such worker would start another. */
    if (s->argv && s->argv[0] && s->argv[1] && kz_is_worker(2, s->argv))
        return kz_fail(KZ_BAD_INPUT, "this process is a worker: start main with kz_worker_main");
    if (s->registry && !s->argv && !s->in_process)
        return kz_fail(KZ_BAD_INPUT, "a worker cannot find your registry: %s", needs_argv);
    if (s->commit) {
        KZ_TRY(kz_check_label("--commit", s->commit));
        s->commit = kz_add_word(&h->texts, "%s", s->commit);
    }
    s->program = kz_add_word(&h->texts, "%s", s->program ? s->program : "kzoo");
    KZ_TRY(kz_open_loader(&h->loader, s->registry ? s->registry : &kz_zoo, &s->listener, host));
    h->runner.registry = kz_harness_registry(h);
    h->runner.in_process = s->in_process;
    h->runner.patience =
        (kz_patience){KZ_DEFAULT_TIMEOUT, 0, s->interrupted ? s->interrupted : &never};
    return host ? KZ_OK : prepare_worker(h);
}

kz_status kz_open_hosted(const kz_harness_settings *settings, const kz_python_host *host,
                         kz_harness **harness) {
    *harness = calloc(1, sizeof **harness);
    kz_status status = *harness ? open_handle(*harness, settings, host) : kz_out_of_memory();
    if (status != KZ_OK) {
        kz_harness_close(*harness);
        *harness = NULL;
    }
    return status;
}

kz_status kz_harness_open(const kz_harness_settings *settings, kz_harness **harness) {
    return kz_open_hosted(settings, NULL, harness);
}

void kz_harness_close(kz_harness *harness) {
    if (!harness)
        return;
    kz_runner_close(&harness->runner);
    kz_close_loader(&harness->loader);
    kz_free_words(&harness->texts);
    kz_free_words(&harness->worker_program);
    kz_free_words(&harness->worker_words);
    free(harness);
}

/* ---- Registering ---- */

static kz_status require_unsealed(const kz_harness *h) {
    return h->is_sealed ? kz_fail(KZ_BAD_INPUT, "ops and variants come before a handle's first "
                                                "plan; open another handle for these")
                        : KZ_OK;
}

void kz_seal(kz_harness *harness) {
    if (!harness->is_sealed)
        kz_settle_origins(&harness->loader.origins, harness->settings.commit,
                          &harness->settings.listener);
    harness->is_sealed = true;
}

kz_status kz_harness_load(kz_harness *harness, const char *const *files) {
    KZ_TRY(require_unsealed(harness));
    if (!files)
        return KZ_OK;
    KZ_TRY(kz_load_files(&harness->loader, files));
    return prepare_worker(harness);
}

static kz_status add_constant(kz_harness *h, const void *constant, bool is_op) {
    const char *kind = is_op ? "op" : "variant";
    kz_address address;
    KZ_TRY(require_unsealed(h));
    if (!kz_find_address(constant, &address))
        return kz_fail(KZ_BAD_INPUT,
                       "a worker cannot find this %s, since it is no constant: "
                       "define it with %s, outside any function",
                       kind, is_op ? "KZ_OP" : "KZ_VARIANT");
    if (!*address.object && !h->settings.argv && !h->settings.in_process)
        return kz_fail(KZ_BAD_INPUT, "this %s lies in the program itself, so %s", kind, needs_argv);
    KZ_TRY(kz_load_constant(&h->loader, address, is_op));
    return prepare_worker(h);
}

kz_status kz_harness_add_op(kz_harness *harness, const kz_op *op) {
    return add_constant(harness, op, true);
}

kz_status kz_harness_add_variant(kz_harness *harness, const void *variant) {
    return add_constant(harness, variant, false);
}

const kz_registry *kz_harness_registry(const kz_harness *harness) {
    return &harness->loader.registrar.registry;
}

kz_status kz_keep_only_loaded(const kz_harness *harness, kz_query *query) {
    const kz_loader *loader = &harness->loader;
    if (loader->names.count + loader->steps.count == 0)
        return kz_fail(KZ_BAD_INPUT, "--only-loaded needs a file to --load");
    query->first_variant = loader->built_in_count;
    return KZ_OK;
}

/* ---- Devices ---- */

kz_status kz_harness_count_gpus(kz_harness *harness, int *count) {
    return kz_runner_count_gpus(&harness->runner, count);
}

kz_status kz_harness_describe_device(kz_harness *harness, int device, kz_device_info *info) {
    KZ_TRY(kz_runner_open(&harness->runner, device));
    *info = harness->runner.info;
    return KZ_OK;
}
