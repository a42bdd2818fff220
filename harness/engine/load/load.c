#include "load/load.h"

#include "cli/console.h"
#include "load/compile.h"
#include "load/origins.h"
#include "load/plugin.h"
#include "load/python.h"
#include "load/registry.h"
#include "support/prefix.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 64 };

static const char peers_folder[] = "share/kzoo/peers";

static struct {
    kz_words seen, scripts;
    kz_words program; /* that hosts a worker */
    kz_words extra;   /* each plug-in's path and source hash, and then the registry's fingerprint */
} loaded;

static kz_status add_plugin(const char *name, const char *path, const char *source_hash) {
    kz_add_word(&loaded.extra, "%s", path);
    kz_add_word(&loaded.extra, "%s", source_hash);
    return kz_open_plugin(name, path, source_hash);
}

static kz_status load_source(const char *name, const char *path) {
    kz_compiled compiled;
    KZ_TRY(kz_compile(path, kz_ends_with(name, ".cu"), &compiled));
    return add_plugin(name, compiled.path.text, compiled.source_hash.text);
}

static kz_status load_object(const char *name, const char *path) {
    return add_plugin(name, path, "");
}

static kz_status load_script(const char *name, const char *path) {
    kz_add_word(&loaded.scripts, "%s", path);
    return KZ_OK;
}

static const struct kind {
    const char *suffix;
    kz_status (*load)(const char *name, const char *path);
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

static kz_status load_file(const char *name, bool is_peer) {
    char path[PATH_MAX];
    const struct kind *kind;
    KZ_TRY(identify(name, path, &kind));
    if (kz_has_word(&loaded.seen, path))
        return KZ_OK;
    kz_add_word(&loaded.seen, "%s", path);
    if (!is_peer && !is_shipped_peer(path))
        KZ_TRY(kz_note_origin(kind->load == load_script ? path : name, path));
    return kind->load(name, path);
}

static int is_script(const struct dirent *entry) {
    return kz_ends_with(entry->d_name, ".py");
}

static kz_status load_peers(void) {
    char folder[PATH_MAX];
    struct dirent **entries = NULL;
    KZ_TRY(kz_installed_path(peers_folder, folder));
    int count = scandir(folder, &entries, is_script, alphasort);
    kz_status status = KZ_OK;
    for (int i = 0; i < count; i++) {
        if (status == KZ_OK)
            status = load_file(kz_join(folder, entries[i]->d_name).text, true);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static bool means_peers(const char *name) {
    return strcmp(name, "peers") == 0;
}

/* The peers are optional, and so is Python for their sake. */
static kz_status load_scripts(bool only_peers) {
    if (loaded.scripts.count == 0)
        return KZ_OK;
    kz_status status = kz_learn_python_variants(&loaded.scripts);
    if (status == KZ_UNSUPPORTED && only_peers)
        kz_notice("the peers need PyTorch, and are left out: %s", kz_message());
    else if (status != KZ_OK)
        return status == KZ_UNSUPPORTED ? KZ_ENVIRONMENT : status;
    return kz_python_variant_count() ? kz_python_command(&loaded.scripts, &loaded.program) : KZ_OK;
}

static kz_status finish_registry(const kz_registry **registry) {
    KZ_TRY(kz_register_python_variants());
    return kz_close_registry(registry);
}

kz_status kz_load(const char *const *files, int count, const kz_registry **registry,
                  kz_worker_recipe *recipe) {
    if (count == 0)
        return KZ_OK;
    if (count > MOST_FILES)
        return kz_fail(KZ_BAD_INPUT, "--load takes up to %d files", MOST_FILES);
    bool only_peers = true;
    for (int i = 0; i < count; i++) { /* before any compiler takes its time */
        char path[PATH_MAX];
        const struct kind *kind;
        if (!means_peers(files[i]))
            KZ_TRY(identify(files[i], path, &kind));
        only_peers &= !kz_ends_with(files[i], ".py");
    }
    KZ_TRY(kz_open_registry(*registry));
    for (int i = 0; i < count; i++)
        KZ_TRY(means_peers(files[i]) ? load_peers() : load_file(files[i], false));
    KZ_TRY(load_scripts(only_peers));
    KZ_TRY(finish_registry(registry));
    kz_add_word(&loaded.extra, "%s", kz_fingerprint(*registry).text);
    recipe->program = loaded.program.words;
    recipe->extra = loaded.extra.words;
    return KZ_OK;
}

kz_status kz_load_in_worker(int count, char **words, const kz_registry **registry) {
    KZ_TRY(kz_open_registry(*registry));
    for (int i = 0; i + 2 < count; i += 2)
        KZ_TRY(kz_open_plugin(words[i], words[i], words[i + 1]));
    KZ_TRY(finish_registry(registry));
    if (strcmp(kz_fingerprint(*registry).text, words[count - 1]) != 0)
        return kz_fail(KZ_ENVIRONMENT, "a loaded file has changed since this run began, or "
                                       "libkzoo-harness is from another build than the program");
    return KZ_OK;
}

kz_status kz_move_into_python(char **argv) {
    if (!loaded.program.words || kz_is_in_python())
        return KZ_OK;
    kz_drop_last_word(&loaded.program); /* the worker's name */
    for (; *argv; argv++)
        kz_add_word(&loaded.program, "%s", *argv);
    execvp(loaded.program.words[0], (char *const *)loaded.program.words);
    return kz_fail(KZ_ENVIRONMENT, "cannot run %s: %s", loaded.program.words[0], strerror(errno));
}
