#include "load/problems.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const file_words[] = {"--problem=", "--solution=", "--workload="};

static const char *file_of(const char *word) {
    for (int i = 0; i < KZ_COUNT(file_words); i++)
        if (kz_starts_with(word, file_words[i]))
            return word + strlen(file_words[i]);
    return NULL;
}

bool kz_is_problem_word(const char *word) {
    return file_of(word) || kz_starts_with(word, "--precision=");
}

static kz_status load_word(kz_loader *loader, const char *word) {
    const char *name = file_of(word);
    char path[PATH_MAX];
    struct stat facts;
    if (!name) {
        kz_add_word(&loader->scripts, "%s", word);
        return KZ_OK;
    }
    if (!realpath(name, path) || stat(path, &facts) != 0 || access(path, R_OK) != 0)
        return kz_fail(KZ_BAD_INPUT, "cannot read %s: %s", name, strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return kz_fail(KZ_BAD_INPUT, "cannot read %s: it is not a plain file", name);
    kz_add_word(&loader->scripts, "%.*s%s", (int)(name - word), word, path);
    return kz_note_origin(&loader->origins, path, path);
}

kz_status kz_load_problem_words(kz_loader *loader, const char *const *words) {
    int before = loader->scripts.count;
    for (; *words; words++)
        if (kz_is_problem_word(*words))
            KZ_TRY(load_word(loader, *words));
    if (loader->scripts.count > before && !loader->python.host.call)
        return kz_fail(KZ_UNSUPPORTED, "a problem needs the kzoo command");
    return KZ_OK;
}
