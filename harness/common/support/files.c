#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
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

kz_status kz_read_open_file(int file, const char *name, char **bytes, size_t *size) {
    struct stat facts;
    *size = 0;
    *bytes = file >= 0 && fstat(file, &facts) == 0 ? malloc((size_t)facts.st_size + 1) : NULL;
    for (ssize_t got = 1; *bytes && got > 0 && *size < (size_t)facts.st_size;) {
        got = pread(file, *bytes + *size, (size_t)facts.st_size - *size, (off_t)*size);
        if (got < 0) {
            free(*bytes);
            *bytes = NULL;
        }
        *size += (size_t)kz_max(got, 0);
    }
    if (!*bytes)
        return kz_fail(KZ_BAD_INPUT, "cannot read %s: %s", name, strerror(errno));
    (*bytes)[*size] = '\0';
    return KZ_OK;
}

kz_status kz_read_file(const char *path, char **bytes, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    kz_status status = kz_read_open_file(file, path, bytes, size);
    if (file >= 0)
        close(file);
    return status;
}
