#include "report/folder.h"

#include "history/keys.h"
#include "support/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char draft_name[] = ".kzoo-draft", list_name[] = "kzoo-files.txt";
static const char list_heading[] = "# The next `kzoo report` replaces or removes these files.\n";

kz_status kz_cannot_write(const kz_folder *folder, const char *name) {
    return kz_fail(KZ_ENVIRONMENT, "cannot write %s/%s: %s", folder->path, name, strerror(errno));
}

kz_status kz_visit_drafts(const kz_folder *folder, kz_draft_visitor visit, void *closure) {
    struct dirent **entries;
    int count = scandirat(folder->draft, ".", &entries, NULL, alphasort);
    if (count < 0)
        return kz_cannot_write(folder, draft_name);
    kz_status status = KZ_OK;
    for (int i = 0; i < count; i++) {
        if (status == KZ_OK && entries[i]->d_name[0] != '.')
            status = visit(folder, entries[i]->d_name, closure);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static kz_status discard(const kz_folder *folder, const char *name, void *unused) {
    unlinkat(folder->draft, name, 0);
    return KZ_OK;
}

kz_status kz_open_folder(kz_folder *folder, const char *path) {
    *folder = (kz_folder){path, -1, -1};
    KZ_TRY(kz_make_folders(path));
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot write in %s: %s", path, strerror(errno));
    /* Some network file systems have no locks for folders; one report at a time works there too. */
    if (flock(folder->fd, LOCK_EX) != 0 && errno == EINTR)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (mkdirat(folder->fd, draft_name, 0777) == 0 || errno == EEXIST)
        folder->draft =
            openat(folder->fd, draft_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->draft < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot write in %s: %s", path, strerror(errno));
    return kz_visit_drafts(folder, discard, NULL); /* of a kzoo that was killed */
}

void kz_close_folder(kz_folder *folder) {
    if (folder->draft >= 0) {
        kz_visit_drafts(folder, discard, NULL);
        close(folder->draft);
        unlinkat(folder->fd, draft_name, AT_REMOVEDIR);
    }
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = folder->draft = -1;
}

static FILE *open_in(int folder, const char *name, int flags) {
    int fd = openat(folder, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
    if (fd < 0)
        return NULL;
    FILE *file = fdopen(fd, flags == O_RDONLY ? "r" : "w");
    if (!file) {
        close(fd);
        errno = ENOMEM;
    }
    return file;
}

FILE *kz_open_draft(const kz_folder *folder, const char *name) {
    return open_in(folder->draft, name, O_WRONLY | O_CREAT | O_TRUNC);
}

static bool close_whole(FILE *file) {
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

kz_status kz_write_draft(const kz_folder *folder, const char *name, const char *text) {
    FILE *file = kz_open_draft(folder, name);
    if (file)
        fputs(text, file);
    return file && close_whole(file) ? KZ_OK : kz_cannot_write(folder, name);
}

/* ---- The list ---- */

typedef struct {
    char name[NAME_MAX + 1];
    bool kept; /* the new report has it too */
} listed;

/* The last report's files, sorted. */
typedef KZ_LIST(listed) listing;

static int by_name(const void *a, const void *b) {
    return strcmp(a, b);
}

static kz_status in_the_way(const kz_folder *folder, const char *name) {
    return kz_fail(KZ_BAD_INPUT,
                   "%s/%s is not from `kzoo report`, which would replace it; move it, or give "
                   "another --out",
                   folder->path, name);
}

static kz_status read_names(FILE *file, listing *old) {
    for (listed line = {""}; fgets(line.name, sizeof line.name, file);) {
        line.name[strcspn(line.name, "\r\n")] = '\0';
        if (!strchr(line.name, '/') && strcmp(line.name, list_name) != 0)
            KZ_TRY(KZ_ADD(old, line));
    }
    KZ_SORT(old, by_name);
    return KZ_OK;
}

static kz_status read_list(const kz_folder *folder, listing *old) {
    FILE *file = open_in(folder->fd, list_name, O_RDONLY);
    if (!file)
        return errno == ENOENT ? KZ_OK : kz_cannot_write(folder, list_name);
    char heading[sizeof list_heading];
    bool ours = fgets(heading, sizeof heading, file) && strcmp(heading, list_heading) == 0;
    kz_status status = ours ? read_names(file, old) : in_the_way(folder, list_name);
    fclose(file);
    return status;
}

static kz_status claim(const kz_folder *folder, const char *name, void *closure) {
    listing *old = closure;
    listed *found = old->count
                        ? bsearch(name, old->items, (size_t)old->count, sizeof *old->items, by_name)
                        : NULL;
    struct stat file;
    if (found)
        found->kept = true;
    else if (fstatat(folder->fd, name, &file, AT_SYMLINK_NOFOLLOW) == 0)
        return in_the_way(folder, name);
    return KZ_OK;
}

static kz_status print_name(const kz_folder *folder, const char *name, void *file) {
    fprintf(file, "%s\n", name);
    return KZ_OK;
}

static kz_status move_out(const kz_folder *folder, const char *name, void *unused) {
    return renameat(folder->draft, name, folder->fd, name) == 0 ? KZ_OK
                                                                : kz_cannot_write(folder, name);
}

/* Stale files go first, and new ones come after their list, so that wherever this is cut short the
 * list holds every file of ours. */
static kz_status replace(const kz_folder *folder, listing *old) {
    KZ_TRY(read_list(folder, old));
    KZ_TRY(kz_visit_drafts(folder, claim, old));
    FILE *list = kz_open_draft(folder, list_name);
    if (!list)
        return kz_cannot_write(folder, list_name);
    fputs(list_heading, list);
    kz_status status = kz_visit_drafts(folder, print_name, list);
    if (!close_whole(list))
        return kz_cannot_write(folder, list_name);
    KZ_TRY(status);
    for (int i = 0; i < old->count; i++)
        if (!old->items[i].kept)
            unlinkat(folder->fd, old->items[i].name, 0);
    KZ_TRY(move_out(folder, list_name, NULL));
    return kz_visit_drafts(folder, move_out, NULL);
}

kz_status kz_publish_drafts(const kz_folder *folder) {
    listing old = {0};
    kz_status status = replace(folder, &old);
    free(old.items);
    return status;
}
