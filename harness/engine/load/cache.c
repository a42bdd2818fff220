#include "load/cache.h"

#include "load/hashes.h"
#include "load/symbols.h"
#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool make_folder(const char *folder, kz_path *made) {
    return kz_make_folders(folder) == KZ_OK && realpath(folder, made->text) &&
           access(made->text, W_OK | X_OK) == 0;
}

kz_status kz_find_cache(kz_path *cache) {
    const char *chosen = kz_variable("KZOO_CACHE", NULL);
    if (chosen)
        return make_folder(chosen, cache)
                   ? KZ_OK
                   : kz_fail(KZ_ENVIRONMENT, "cannot write to KZOO_CACHE, %s: %s", chosen,
                             strerror(errno));
    const char *caches = kz_variable("XDG_CACHE_HOME", NULL), *home = kz_variable("HOME", NULL);
    if ((caches && make_folder(kz_join(caches, "kzoo").text, cache)) ||
        (home && make_folder(kz_join(home, ".cache/kzoo").text, cache)))
        return KZ_OK;
    /* Code is loaded from here, so it must not be a folder that another user made. */
    struct stat facts;
    kz_word last_resort = kz_format("/tmp/kzoo-%u", (unsigned)geteuid());
    mkdir(last_resort.text, 0700);
    if (lstat(last_resort.text, &facts) == 0 && S_ISDIR(facts.st_mode) &&
        facts.st_uid == geteuid() && make_folder(last_resort.text, cache))
        return KZ_OK;
    return kz_fail(KZ_ENVIRONMENT, "no folder can hold compiled files; set KZOO_CACHE");
}

static kz_path cache_file(const char *cache, uint64_t hash, const char *suffix) {
    return kz_join(cache, kz_format("kzoo-%s.%s", kz_hash_word(hash).text, suffix).text);
}

kz_path kz_toolkit_headers(const kz_words *inputs) {
    for (int i = 0; i < inputs->count; i++)
        if (kz_ends_with(inputs->words[i], "/cuda_runtime.h"))
            return kz_join(kz_folder_of(inputs->words[i]).text, "");
    return (kz_path){""};
}

static bool is_the_systems(const char *path, const char *toolkit) {
    return !strstr(path, "/include/kzoo/") &&
           (kz_starts_with(path, "/usr/include/") || kz_starts_with(path, "/usr/lib/") ||
            (*toolkit && kz_starts_with(path, toolkit)));
}

/* What the inputs would compile to, as they are now. */
static kz_status name_result(const char *cache, const kz_toolchain *toolchain,
                             const kz_words *inputs, kz_compiled *compiled) {
    uint64_t whole = toolchain->key, own = toolchain->flags_hash;
    kz_path toolkit = kz_toolkit_headers(inputs);
    for (int i = 0; i < inputs->count; i++) {
        uint64_t hash = 0;
        KZ_TRY(kz_hash_file(&hash, inputs->words[i]));
        kz_hash_bytes(&whole, &hash, sizeof hash);
        if (!is_the_systems(inputs->words[i], toolkit.text))
            own += hash; /* their order depends on where the file lies */
    }
    *compiled = (kz_compiled){cache_file(cache, whole, "so"), kz_hash_word(own)};
    return KZ_OK;
}

static bool is_whole(const char *object) {
    char *bytes;
    size_t size;
    kz_symbols symbols;
    if (kz_read_file(object, &bytes, &size) != KZ_OK)
        return false;
    bool whole = kz_find_symbols(bytes, size, &symbols) == KZ_OK;
    kz_close_symbols(&symbols);
    free(bytes);
    return whole;
}

bool kz_find_compiled(const char *cache, const kz_toolchain *toolchain, kz_compiled *compiled) {
    kz_path list = cache_file(cache, toolchain->key, "inputs");
    kz_words inputs = {0};
    char *bytes;
    size_t size;
    if (kz_read_file(list.text, &bytes, &size) != KZ_OK)
        return false;
    for (const char *at = bytes; at < bytes + size; at += strlen(at) + 1)
        kz_add_word(&inputs, "%s", at);
    free(bytes);
    bool found =
        name_result(cache, toolchain, &inputs, compiled) == KZ_OK && is_whole(compiled->path.text);
    kz_free_words(&inputs);
    if (found) {
        utimensat(AT_FDCWD, list.text, NULL, 0);
        utimensat(AT_FDCWD, compiled->path.text, NULL, 0);
    }
    return found;
}

/* Every edit leaves an object behind. The folder may hold other things, which are not ours. */
static void remove_unused(const char *cache) {
    enum { KEPT_SECONDS = 30 * 24 * 3600 };
    static const char *const ours[] = {"kzoo-????????????????.so", "kzoo-????????????????.inputs",
                                       "kzoo-??????.part"};
    DIR *folder = opendir(cache);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        for (int i = 0; i < KZ_COUNT(ours); i++) {
            struct stat facts;
            if (fnmatch(ours[i], entry->d_name, 0) == 0 &&
                lstat(kz_join(cache, entry->d_name).text, &facts) == 0 &&
                time(NULL) - facts.st_mtime > KEPT_SECONDS)
                unlink(kz_join(cache, entry->d_name).text);
        }
    closedir(folder);
}

static bool write_list(const char *path, const kz_words *inputs) {
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = true;
    for (int i = 0; i < inputs->count && written; i++)
        written = fwrite(inputs->words[i], strlen(inputs->words[i]) + 1, 1, file) == 1;
    return fclose(file) == 0 && written;
}

kz_status kz_keep_compiled(const char *cache, const kz_toolchain *toolchain, const kz_words *inputs,
                           const char *object, kz_compiled *compiled) {
    remove_unused(cache);
    KZ_TRY(name_result(cache, toolchain, inputs, compiled));
    /* The object's name is this process's alone, so the list passes through it too. */
    if (rename(object, compiled->path.text) != 0 || !write_list(object, inputs) ||
        rename(object, cache_file(cache, toolchain->key, "inputs").text) != 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot write to %s: %s", cache, strerror(errno));
    return KZ_OK;
}
