#include "load/load.h"

#include "load/compile.h"
#include "load/hashes.h"
#include "load/problems.h"
#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A step is "plugin PATH SOURCE_HASH", "op OBJECT OFFSET" or "variant OBJECT OFFSET". */
enum { MOST_FILES = 64, STEP_WORDS = 3 };

static const char peers_folder[] = "share/kzoo/peers";

kz_status kz_open_loader(kz_loader *loader, const kz_registry *base, const kz_listener *listener,
                         const kz_python_host *host) {
    loader->listener = listener;
    loader->compiled_ops = base->op_count;
    loader->built_in_count = loader->compiled_count = base->variant_count;
    if (host)
        loader->python.host = *host;
    return kz_open_registry(&loader->registrar, base);
}

void kz_close_loader(kz_loader *loader) {
    kz_words *lists[] = {&loader->names, &loader->paths,  &loader->scripts,
                         &loader->steps, &loader->hashes, &loader->unhosted};
    for (int i = 0; i < KZ_COUNT(lists); i++)
        kz_free_words(lists[i]);
    kz_close_plugins(&loader->plugins, NULL);
    kz_free_python(&loader->python);
    free(loader->origins.files);
}

/* ---- Steps ---- */

static kz_status add_plugin(kz_loader *loader, const char *name, const char *path,
                            const char *source_hash) {
    kz_add_word(&loader->steps, "plugin");
    kz_add_word(&loader->steps, "%s", path);
    kz_add_word(&loader->steps, "%s", source_hash);
    return kz_open_plugin(&loader->plugins, &loader->registrar, name, path, source_hash);
}

static const char *name_of(const char *object) {
    return *object ? object : program_invocation_name;
}

/* The hash of the whole object stands for that of the source, which is not known. */
static kz_status add_constant(kz_loader *loader, kz_address address, bool is_op) {
    const void *constant;
    uint64_t hash = 0;
    KZ_TRY(kz_resolve_address(address, &constant));
    kz_add_word(&loader->steps, is_op ? "op" : "variant");
    const char *object = kz_add_word(&loader->steps, "%s", address.object);
    kz_add_word(&loader->steps, "%" PRIuPTR, address.offset);
    const char *name = name_of(object);
    if (is_op)
        return kz_register_op(&loader->registrar, name, constant);
    KZ_TRY(kz_hash_file(&hash, *object ? object : "/proc/self/exe"));
    const char *source_hash = kz_add_word(&loader->hashes, "%s", kz_hash_word(hash).text);
    return kz_register_variant(&loader->registrar, name, (kz_registered){constant, source_hash});
}

static kz_status finish_registry(kz_loader *loader) {
    loader->compiled_ops = loader->registrar.registry.op_count;
    loader->compiled_count = loader->registrar.registry.variant_count;
    for (int i = 0; i < loader->steps.count && loader->python.host.count > 0; i += STEP_WORDS)
        if (!*loader->steps.words[i + 1])
            return kz_fail(KZ_BAD_INPUT,
                           "Python's variants run in Python, which cannot reach those "
                           "in this program; use a handle for each kind");
    KZ_TRY(kz_register_python(&loader->python, &loader->registrar));
    return kz_check_registry(&loader->registrar);
}

void kz_add_load_words(const kz_loader *loader, kz_words *words) {
    kz_add_words(words, loader->steps.words);
    kz_add_word(words, "%s", kz_fingerprint(&loader->registrar.registry).text);
}

kz_status kz_repeat_loads(kz_loader *loader, int count, char **words) {
    for (; count > STEP_WORDS; count -= STEP_WORDS, words += STEP_WORDS)
        KZ_TRY(strcmp(words[0], "plugin") == 0
                   ? add_plugin(loader, words[1], words[1], words[2])
                   : add_constant(loader, (kz_address){words[1], strtoull(words[2], NULL, 10)},
                                  strcmp(words[0], "op") == 0));
    KZ_TRY(finish_registry(loader));
    if (count != 1 || strcmp(kz_fingerprint(&loader->registrar.registry).text, words[0]) != 0)
        return kz_fail(KZ_ENVIRONMENT, "a loaded file has changed since this run began, or "
                                       "libkzoo-harness is from another build than the program");
    return KZ_OK;
}

kz_status kz_replace_python(kz_loader *loader, const kz_python_host *host) {
    loader->registrar.registry.op_count = loader->compiled_ops;
    loader->registrar.registry.variant_count = loader->compiled_count;
    loader->origins.count = 0;
    kz_free_python(&loader->python);
    loader->python = (kz_python){0};
    if (!host)
        return KZ_OK;
    loader->python.host = *host;
    kz_status status = finish_registry(loader);
    if (status != KZ_OK)
        kz_replace_python(loader, NULL);
    return status;
}

/* ---- Files ---- */

static kz_status load_source(kz_loader *loader, const char *name, const char *path) {
    kz_compiled compiled;
    KZ_TRY(kz_compile(path, kz_ends_with(name, ".cu"), loader->listener, &compiled));
    return add_plugin(loader, name, compiled.path.text, compiled.source_hash.text);
}

static kz_status load_object(kz_loader *loader, const char *name, const char *path) {
    return add_plugin(loader, name, path, "");
}

static kz_status load_script(kz_loader *loader, const char *name, const char *path) {
    kz_add_word(&loader->scripts, "%s", path);
    return KZ_OK;
}

static const struct kind {
    const char *suffix;
    kz_status (*load)(kz_loader *loader, const char *name, const char *path);
} kinds[] = {{".cu", load_source}, {".c", load_source}, {".so", load_object}, {".py", load_script}};

static kz_status identify(const char *name, char path[PATH_MAX], const struct kind **kind) {
    struct stat facts;
    if (!realpath(name, path) || stat(path, &facts) != 0 || access(path, R_OK) != 0)
        return kz_fail(KZ_BAD_INPUT, "cannot read %s: %s", name, strerror(errno));
    for (*kind = kinds; *kind < kinds + KZ_COUNT(kinds); ++*kind)
        if (S_ISREG(facts.st_mode) && kz_ends_with(name, (*kind)->suffix))
            return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "cannot load %s: --load takes a .cu, .c, .so or .py file", name);
}

/* They are kzoo's own, even if it is installed inside the user's checkout. */
static bool is_shipped_peer(const char *path) {
    char folder[PATH_MAX], real[PATH_MAX];
    return kz_installed_path(peers_folder, folder) == KZ_OK && realpath(folder, real) &&
           strcmp(kz_folder_of(path).text, real) == 0;
}

static kz_status load_file(kz_loader *loader, const char *name, bool is_peer) {
    char path[PATH_MAX];
    const struct kind *kind;
    KZ_TRY(identify(name, path, &kind));
    if (kz_has_word(&loader->paths, path))
        return KZ_OK;
    kz_add_word(&loader->paths, "%s", path);
    if (!is_peer && !is_shipped_peer(path))
        KZ_TRY(kz_note_origin(&loader->origins, kind->load == load_script ? path : name, path));
    return kind->load(loader, name, path);
}

static int is_script(const struct dirent *entry) {
    return kz_ends_with(entry->d_name, ".py");
}

static kz_status load_peers(kz_loader *loader) {
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    KZ_TRY(kz_installed_path(peers_folder, folder));
    int count = scandir(folder, &entries, is_script, alphasort);
    kz_status status = KZ_OK;
    for (int i = 0; i < count; i++) {
        if (status == KZ_OK)
            status = load_file(loader, kz_join(folder, entries[i]->d_name).text, true);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static bool means_peers(const char *name) {
    return strcmp(name, "peers") == 0;
}

/* The peers are optional, and so is Python for their sake. */
static kz_status load_scripts(kz_loader *loader, bool only_peers) {
    loader->python = (kz_python){0};
    kz_status status = kz_learn_python_variants(&loader->python, &loader->scripts);
    if (status != KZ_UNSUPPORTED)
        return status;
    if (only_peers)
        kz_tell(loader->listener, "the peers need PyTorch, and are left out: %s", kz_message());
    return only_peers ? KZ_OK : KZ_ENVIRONMENT;
}

static kz_status add_files(kz_loader *loader, const char *const *files) {
    int known_scripts = loader->scripts.count;
    bool only_peers = loader->python.host.count == 0;
    for (int i = 0; files[i]; i++) { /* before any compiler takes its time */
        char path[PATH_MAX];
        const struct kind *kind;
        kz_add_word(&loader->names, "%s", files[i]);
        if (loader->names.count > MOST_FILES)
            return kz_fail(KZ_BAD_INPUT, "--load takes up to %d files", MOST_FILES);
        if (!means_peers(files[i]) && !kz_is_problem_word(files[i]))
            KZ_TRY(identify(files[i], path, &kind));
        only_peers &= !kz_ends_with(files[i], ".py");
    }
    for (int i = 0; files[i]; i++)
        if (!kz_is_problem_word(files[i]))
            KZ_TRY(means_peers(files[i]) ? load_peers(loader) : load_file(loader, files[i], false));
    KZ_TRY(kz_load_problem_words(loader, files));
    bool are_known = loader->scripts.count == known_scripts || loader->python.host.call;
    return are_known ? KZ_OK : load_scripts(loader, only_peers);
}

/* ---- All or nothing ---- */

typedef struct {
    int ops, variants, names, paths, scripts, steps, origins;
    const kz_plugin *plugins;
    kz_python python;
} checkpoint;

/* Python's ops and variants leave the registry, to come last again once the others are in. */
static checkpoint begin(kz_loader *l) {
    kz_registry *registry = &l->registrar.registry;
    registry->op_count = l->compiled_ops;
    registry->variant_count = l->compiled_count;
    return (checkpoint){registry->op_count, l->compiled_count, l->names.count,
                        l->paths.count,     l->scripts.count,  l->steps.count,
                        l->origins.count,   l->plugins,        l->python};
}

static void shorten(kz_words *list, int count) {
    while (list->count > count)
        kz_drop_last_word(list);
}

static kz_status end(kz_loader *l, checkpoint before, kz_status status) {
    bool has_new_python = l->python.description != before.python.description;
    if (status == KZ_OK)
        status = finish_registry(l);
    if (has_new_python)
        kz_free_python(status == KZ_OK ? &before.python : &l->python);
    if (status == KZ_OK)
        return KZ_OK;
    kz_free_words(&l->unhosted);
    kz_add_words(&l->unhosted, l->scripts.words);
    if (has_new_python)
        l->python = before.python;
    l->registrar.registry.op_count = before.ops;
    l->registrar.registry.variant_count = before.variants;
    l->origins.count = before.origins;
    shorten(&l->names, before.names);
    shorten(&l->paths, before.paths);
    shorten(&l->scripts, before.scripts);
    shorten(&l->steps, before.steps);
    kz_close_plugins(&l->plugins, before.plugins);
    if (l->scripts.count > 0)
        finish_registry(l); /* as it did before */
    l->compiled_ops = before.ops;
    l->compiled_count = before.variants;
    return status;
}

kz_status kz_load_files(kz_loader *loader, const char *const *files) {
    checkpoint before = begin(loader);
    return end(loader, before, add_files(loader, files));
}

kz_status kz_load_constant(kz_loader *loader, kz_address address, bool is_op) {
    const void *constant;
    kz_path path;
    KZ_TRY(kz_resolve_address(address, &constant));
    KZ_TRY(kz_find_object(constant, &path));
    address.object = *address.object ? path.text : "";
    checkpoint before = begin(loader);
    kz_status status =
        is_op ? KZ_OK : kz_note_origin(&loader->origins, name_of(address.object), path.text);
    return end(loader, before, status == KZ_OK ? add_constant(loader, address, is_op) : status);
}
