#include "load/python.h"

#include "load/hosted.h"
#include "support/built.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

/* A description in the form that the registry takes. */
typedef struct kz_prepared_variant {
    kz_hosted hosted;
    kz_knob knobs[KZ_MAX_KNOBS + 1];
} prepared;

static const char advice[] = "KZOO_PYTHON names the Python to use, which must be 3.9 or newer";

static kz_status start_command(kz_words *command) {
    char host[PATH_MAX];
    KZ_TRY(kz_installed_path("share/kzoo/python/host.py", host));
    kz_add_words(command, KZ_WORDS(kz_variable("KZOO_PYTHON", "python3"), host));
    return KZ_OK;
}

kz_status kz_python_command(const kz_words *scripts, kz_words *command) {
    char library[PATH_MAX];
    KZ_TRY(kz_installed_path(kz_join("lib", kz_zoo_library).text, library));
    KZ_TRY(start_command(command));
    kz_add_words(command, KZ_WORDS("serve", library));
    kz_add_words(command, scripts->words);
    kz_add_word(command, "--");
    return KZ_OK;
}

/* The records are followed by a mark, and may be preceded by whatever Python's start-up printed. */
static kz_status read_description(kz_python *python, size_t size, const kz_words *scripts) {
    char *bytes = python->description;
    struct {
        uint32_t count, record_size, op_count;
        uint32_t loaded; /* the scripts before the first that failed */
        char mark[4];
    } end = {0};
    if (size >= sizeof end)
        memcpy(&end, bytes + size - sizeof end, sizeof end);
    if (memcmp(end.mark, "kzoo", sizeof end.mark) != 0 ||
        end.record_size != sizeof(kz_python_variant) ||
        end.count > (size - sizeof end) / sizeof(kz_python_variant))
        return kz_fail(KZ_ENVIRONMENT, "there was no answer from Python; %s", advice);
    if (end.loaded < (uint32_t)scripts->count)
        return kz_fail(KZ_BAD_INPUT, "cannot load %s", scripts->words[end.loaded]);
    size_t records = (size_t)end.count * sizeof(kz_python_variant);
    python->host.variants = memmove(bytes, bytes + size - sizeof end - records, records);
    python->host.count = (int)end.count;
    python->host.op_count = (int)end.op_count;
    return KZ_OK;
}

kz_status kz_learn_python_variants(kz_python *python, const kz_words *scripts) {
    kz_words command = {0};
    size_t size;
    KZ_TRY(start_command(&command));
    kz_add_word(&command, "describe");
    kz_add_words(&command, scripts->words);
    kz_status status = kz_run_command(command.words, &python->description, &size);
    kz_free_words(&command);
    if (status != KZ_OK)
        return kz_fail(status == KZ_UNSUPPORTED ? status : KZ_ENVIRONMENT, "%s; %s", kz_message(),
                       advice);
    return read_description(python, size, scripts);
}

static kz_status run_elsewhere(const void *args, const kz_context *context) {
    return kz_fail(KZ_UNSUPPORTED, "a Python variant runs only in a trial");
}

static kz_status register_variant(const kz_python *python, kz_registrar *all, int index) {
    const kz_python_variant *v = &python->host.variants[index];
    prepared *p = &python->prepared[index];
    for (int k = 0; k < KZ_MAX_KNOBS && v->knobs[k].name[0]; k++) {
        const kz_python_knob *knob = &v->knobs[k];
        p->knobs[k] =
            (kz_knob){knob->name, knob->initial, knob->min, knob->max, knob->step, knob->help};
    }
    p->hosted = (kz_hosted){{.op = v->op,
                             .name = v->name,
                             .device = v->devices & KZ_ON_GPU ? KZ_DEVICE_CUDA : KZ_DEVICE_CPU,
                             .role = (kz_role)v->role,
                             .idea = v->idea[0] ? v->idea : NULL,
                             .run = run_elsewhere,
                             .knobs = p->knobs,
                             .precision = (kz_precision)v->precision,
                             .deterministic = v->deterministic,
                             .blocks = v->blocks,
                             .min_capability = v->min_capability,
                             .excused = v->excused,
                             .all_forms = v->all_forms},
                            python->host.call,
                            index,
                            v->devices == (KZ_ON_CPU | KZ_ON_GPU)};
    return kz_register_variant(all, v->file,
                               (kz_registered){&p->hosted.variant, v->source_hash,
                                               &kz_hosted_adapter, p->hosted.on_any_device});
}

kz_status kz_register_python(kz_python *python, kz_registrar *all) {
    const kz_python_host *host = &python->host;
    if (host->op_count > 0 && !host->ask)
        return kz_fail(
            KZ_UNSUPPORTED,
            "an op that is written in Python needs the kzoo command, or kzoo's Python package");
    KZ_TRY(kz_register_python_ops(host->ops, host->op_count, host->ask, &python->ops, all));
    if (python->host.count == 0)
        return KZ_OK;
    if (!python->prepared)
        python->prepared = calloc((size_t)python->host.count, sizeof *python->prepared);
    if (!python->prepared)
        return kz_out_of_memory();
    for (int i = 0; i < python->host.count; i++)
        KZ_TRY(register_variant(python, all, i));
    return KZ_OK;
}

void kz_free_python(kz_python *python) {
    free(python->description);
    free(python->prepared);
    free(python->ops);
}
