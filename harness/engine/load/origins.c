#include "load/origins.h"

#include "load/python.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/git.h"
#include "support/listener.h"

typedef struct kz_origin {
    kz_path name, folder;
    kz_revision of_checkout, revision;
    bool is_tracked;
    char trouble[1024]; /* why git could not say, if it could not */
} origin;

static bool is_unknown(const kz_revision *revision) {
    return strcmp(revision->commit_id, KZ_UNKNOWN_COMMIT) == 0;
}

static void read_checkout(const kz_origins *origins, origin *file) {
    for (const origin *earlier = origins->files; earlier < file; earlier++)
        if (strcmp(earlier->folder.text, file->folder.text) == 0 && !earlier->trouble[0]) {
            file->of_checkout = earlier->of_checkout;
            return;
        }
    if (kz_read_revision(file->folder.text, &file->of_checkout) != KZ_OK)
        kz_append(file->trouble, sizeof file->trouble, "%s", kz_message());
}

kz_status kz_note_origin(kz_origins *origins, const char *name, const char *path) {
    KZ_TRY(kz_grow(&origins->files, origins->count, sizeof *origins->files));
    origin *file = &origins->files[origins->count++];
    *file = (origin){.folder = kz_folder_of(path)};
    kz_append(file->name.text, sizeof file->name.text, "%s", name);
    read_checkout(origins, file);
    kz_revision *revision = &file->revision;
    *revision = file->of_checkout;
    if (is_unknown(revision))
        return KZ_OK;
    file->is_tracked = KZ_GIT(file->folder.text, NULL, "ls-files", "--error-unmatch", "--",
                              kz_join(":(literal).", kz_last_name(path)).text) == KZ_OK;
    /* The commit does not hold an ignored source. An ignored .so is what its build made. */
    if (!file->is_tracked && !kz_ends_with(name, ".so") &&
        !kz_ends_with(revision->commit_id, "-dirty"))
        kz_append(revision->commit_id, sizeof revision->commit_id, "-dirty");
    return KZ_OK;
}

/* Whether the id is the revision's, or an abbreviation such as git prints. */
static bool names(const char *commit_id, const kz_revision *revision) {
    enum { SHORTEST = 7 };
    return strlen(commit_id) >= SHORTEST && kz_starts_with(revision->commit_id, commit_id);
}

static void settle(origin *file, const char *commit_id, const kz_listener *listener) {
    if (commit_id && !file->is_tracked)
        file->revision =
            names(commit_id, &file->of_checkout) ? file->of_checkout : kz_bare_revision(commit_id);
    else if (file->trouble[0])
        kz_tell(listener, "the commit of %s is unknown, unless --commit gives it: %s",
                file->name.text, file->trouble);
}

void kz_settle_origins(kz_origins *origins, const char *commit_id, const kz_listener *listener) {
    bool is_used = !commit_id || origins->count == 0;
    for (int i = 0; i < origins->count; i++) {
        origin *file = &origins->files[i];
        settle(file, commit_id, listener);
        is_used = is_used || !file->is_tracked || names(commit_id, &file->revision);
    }
    if (!is_used)
        kz_tell(listener,
                "--commit is for files outside a checkout, and %s is at %s, which is stored",
                origins->files[0].name.text, origins->files[0].revision.commit_id);
    origins->of_kzoo = kz_own_revision();
    if (commit_id && origins->count == 0 && !names(commit_id, &origins->of_kzoo))
        origins->of_kzoo = kz_bare_revision(commit_id);
}

const kz_revision *kz_origin_of(const kz_origins *origins, const char *name) {
    const size_t kept = sizeof((kz_python_variant){0}.file) - 1; /* of a script's name */
    for (int i = 0; name && i < origins->count; i++)
        if (strncmp(origins->files[i].name.text, name, kept) == 0)
            return &origins->files[i].revision;
    return &origins->of_kzoo;
}

const kz_revision *kz_main_origin(const kz_origins *origins) {
    return origins->count ? &origins->files[0].revision : &origins->of_kzoo;
}
