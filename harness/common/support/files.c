#include "support/files.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

kz_path kz_join(const char *folder, const char *name) {
    kz_path path = {""};
    kz_append(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

const char *kz_last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

kz_path kz_folder_of(const char *path) {
    kz_path folder = {""};
    int length = (int)(kz_last_name(path) - path);
    kz_append(folder.text, sizeof folder.text, "%.*s", length - (length > 1), path);
    return folder;
}

int kz_above_streams(int file) {
    if (file < 0 || file > STDERR_FILENO)
        return file;
    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(file);
    return moved;
}

kz_status kz_make_folders(const char *folder) {
    for (size_t end = 1; end <= strlen(folder); end++) {
        if (folder[end] != '/' && folder[end] != '\0')
            continue;
        char path[PATH_MAX] = "";
        kz_append(path, sizeof path, "%.*s", (int)end, folder);
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return kz_fail(KZ_ENVIRONMENT, "cannot make %s: %s", path, strerror(errno));
    }
    return KZ_OK;
}

kz_status kz_make_scratch(const char *parent, const char *name, kz_path *folder) {
    kz_path made = kz_join(parent, kz_format("%s-XXXXXX", name).text);
    if (!mkdtemp(made.text))
        return kz_fail(KZ_ENVIRONMENT, "cannot make %s: %s", made.text, strerror(errno));
    *folder = made;
    return KZ_OK;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *where) {
    remove(path);
    return 0;
}

void kz_remove_tree(const char *folder, bool may_hold_mounts) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | (may_hold_mounts ? FTW_MOUNT : 0));
}

kz_status kz_write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    bool written = file && fprintf(file, "%s\n", text) > 0;
    if ((file && fclose(file) != 0) || !written)
        return kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", path, strerror(errno));
    return KZ_OK;
}

kz_status kz_read_open_file(int file, const char *name, char **bytes, size_t *size) {
    struct stat facts;
    size_t done = 0;
    *bytes = file >= 0 && fstat(file, &facts) == 0 ? malloc((size_t)facts.st_size + 1) : NULL;
    for (ssize_t got = 1; *bytes && got > 0 && done < (size_t)facts.st_size;) {
        got = pread(file, *bytes + done, (size_t)facts.st_size - done, (off_t)done);
        if (got < 0) {
            free(*bytes);
            *bytes = NULL;
        }
        done += (size_t)kz_max(got, 0);
    }
    if (size)
        *size = done;
    if (!*bytes)
        return kz_fail(KZ_BAD_INPUT, "cannot read %s: %s", name, strerror(errno));
    (*bytes)[done] = '\0';
    return KZ_OK;
}

kz_status kz_read_file(const char *path, char **bytes, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    kz_status status = kz_read_open_file(file, path, bytes, size);
    if (file >= 0)
        close(file);
    return status;
}

/* The program, or the shared library if this code is in one. */
static const char *own_file(void) {
    static const char anchor = 0;
    Dl_info info;
    struct link_map *map = NULL;
    dladdr1(&anchor, &info, (void **)&map, RTLD_DL_LINKMAP);
    return map && map->l_name[0] ? map->l_name : "/proc/self/exe";
}

kz_status kz_installed_path(const char *relative, char path[PATH_MAX]) {
    char folder[PATH_MAX];
    if (!realpath(own_file(), folder))
        return kz_fail(KZ_ENVIRONMENT, "cannot tell where this program lies");
    for (int level = 0; level < 2 && strrchr(folder, '/'); level++) {
        *strrchr(folder, '/') = '\0';
        path[0] = '\0';
        kz_append(path, PATH_MAX, "%s/%s", folder, relative);
        if (access(path, F_OK) == 0)
            return KZ_OK;
    }
    return kz_fail(KZ_ENVIRONMENT, "%s is missing: run `make`, or install all of kzoo", path);
}
