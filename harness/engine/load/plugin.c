#include "load/plugin.h"

#include "load/address.h"
#include "load/hashes.h"
#include "load/symbols.h"
#include "support/command.h"
#include "support/files.h"
#include "verify/trial.h"

#include <kzoo/plugin.h>

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct kz_plugin {
    kz_adapter adapter; /* first, so that a kz_adapter pointer is a plugin pointer */
    const char *(*take_launch_error)(void);
    kz_word source_hash;
    kz_path name;
    kz_plugin *earlier;
};

/* The error is taken whatever the status, or it would be charged to the next launch. */
static kz_status launch(const kz_trial *trial, const kz_context *context) {
    kz_status status = trial->variant->run(trial->state->args, context);
    const char *error = ((const kz_plugin *)trial->adapter)->take_launch_error();
    return error && status == KZ_OK ? kz_fail(KZ_FAILED, "%s", error) : status;
}

static const char version_prefix[] = "kz_interface_", op_prefix[] = "kz_op_",
                  variant_prefix[] = "kz_variant_";

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Lists the ops and the variants, if they are of our interface. */
static kz_status survey(const kz_symbols *symbols, kz_words *found) {
    bool has_version = false, fits = true;
    for (size_t i = 0, size; i < symbols->count; i++) {
        const char *name = kz_symbol_at(symbols, i, &size);
        bool is_op = kz_starts_with(name, op_prefix);
        if (is_op || kz_starts_with(name, variant_prefix)) {
            fits &= size == (is_op ? sizeof(kz_op) : sizeof(kz_variant));
            kz_add_word(found, "%s", name);
        } else if (kz_starts_with(name, version_prefix)) {
            const char *version = name + strlen(version_prefix);
            if (strcmp(version, kz_format("%d", KZ_INTERFACE_VERSION).text) != 0)
                return kz_fail(KZ_BAD_INPUT,
                               "it was built for interface version %.20s, and this kzoo has "
                               "version %d; build it again",
                               version, KZ_INTERFACE_VERSION);
            has_version = true;
        }
    }
    if (found->count == 0)
        return kz_fail(KZ_BAD_INPUT, "it exports no KZ_VARIANT and no KZ_OP");
    if (!has_version)
        return kz_fail(KZ_BAD_INPUT,
                       "it has no interface version; build it with -include kzoo/plugin.h");
    if (!fits)
        return kz_fail(KZ_BAD_INPUT,
                       "it was built for an interface version other than this kzoo's %d; build it "
                       "again",
                       KZ_INTERFACE_VERSION);
    qsort(found->words, (size_t)found->count, sizeof *found->words, by_name);
    return KZ_OK;
}

static kz_status read_object(kz_plugin *p, const char *path, kz_words *found) {
    char *bytes;
    size_t size;
    KZ_TRY(kz_read_file(path, &bytes, &size));
    if (!p->source_hash.text[0]) {
        uint64_t hash = 0;
        kz_hash_bytes(&hash, bytes, size);
        p->source_hash = kz_hash_word(hash);
    }
    kz_symbols symbols;
    kz_status status = kz_find_symbols(bytes, size, &symbols);
    if (status == KZ_OK)
        status = survey(&symbols, found);
    kz_close_symbols(&symbols);
    free(bytes);
    return status;
}

static kz_status enter(kz_plugin *p, kz_registrar *all, const char *path, bool is_named_by_content,
                       const kz_words *found) {
    const char *name = p->name.text;
    /* It is never closed, since it may have started threads, or a CUDA runtime. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        const char *reason = dlerror();
        bool names_it = kz_starts_with(reason, path) && reason[strlen(path)] == ':';
        return kz_fail(KZ_BAD_INPUT, "cannot load %s: %s", name,
                       names_it ? reason + strlen(path) + 2 : reason);
    }
    *(void **)&p->take_launch_error = dlsym(handle, "kz_take_launch_error");
    for (int i = 0; i < found->count; i++) {
        const void *symbol = dlsym(handle, found->words[i]);
        if (!symbol)
            return kz_fail(KZ_BAD_INPUT, "cannot load %s: %s", name, dlerror());
        kz_path file;
        if (i == 0 && !is_named_by_content)
            KZ_TRY(kz_find_object(symbol, &file));
        kz_registered registered = {symbol, p->source_hash.text,
                                    p->take_launch_error ? &p->adapter : NULL};
        KZ_TRY(kz_starts_with(found->words[i], op_prefix)
                   ? kz_register_op(all, name, symbol)
                   : kz_register_variant(all, name, registered));
    }
    return KZ_OK;
}

kz_status kz_open_plugin(kz_plugin **list, kz_registrar *all, const char *name, const char *path,
                         const char *source_hash) {
    kz_plugin *p = malloc(sizeof *p);
    if (!p)
        return kz_out_of_memory();
    *p = (kz_plugin){{launch}, .source_hash = kz_format("%s", source_hash), .earlier = *list};
    kz_append(p->name.text, sizeof p->name.text, "%s", name);
    *list = p;
    kz_words found = {0};
    kz_status status = read_object(p, path, &found) == KZ_OK
                           ? enter(p, all, path, *source_hash, &found)
                           : kz_fail(KZ_BAD_INPUT, "cannot load %s: %s", name, kz_message());
    kz_free_words(&found);
    return status;
}

void kz_close_plugins(kz_plugin **list, const kz_plugin *kept) {
    while (*list != kept) {
        kz_plugin *p = *list;
        *list = p->earlier;
        free(p);
    }
}
