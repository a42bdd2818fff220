/* Exporting to a file, which appears whole or not at all. */
#include "exchange/export.h"

#include "support/text.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static kz_status cannot_write(const char *path) {
    return kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", path, strerror(errno));
}

static kz_status write_and_close(const kz_database *db, const kz_export_settings *settings,
                                 FILE *out, const char *path, bool to_disk) {
    if (!out)
        return cannot_write(path);
    kz_status status = kz_export(db, settings, out);
    if (status == KZ_OK && (fflush(out) != 0 || ferror(out) || (to_disk && fsync(fileno(out)))))
        status = cannot_write(path);
    if (fclose(out) != 0 && status == KZ_OK)
        status = cannot_write(path);
    return status;
}

static kz_status replace_file(const kz_database *db, const kz_export_settings *settings,
                              const char *path, mode_t mode) {
    char target[PATH_MAX] = "", temporary[PATH_MAX + 32] = "";
    const char *name = realpath(path, target) ? target : path, *slash = strrchr(name, '/');
    kz_append(temporary, sizeof temporary, "%.*s.kzoo-export-XXXXXX",
              slash ? (int)(slash - name + 1) : 0, name);
    int file = mkstemp(temporary);
    if (file < 0)
        return cannot_write(path);
    fchmod(file, mode);
    kz_status status = write_and_close(db, settings, fdopen(file, "w"), path, true);
    if (status == KZ_OK && rename(temporary, name) != 0)
        status = cannot_write(path);
    if (status != KZ_OK)
        unlink(temporary);
    return status;
}

kz_status kz_export_to_file(const kz_database *db, const kz_export_settings *settings,
                            const char *path) {
    struct stat file;
    if (stat(path, &file) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_file(db, settings, path, 0666 & ~mask);
    }
    if (!S_ISREG(file.st_mode))
        return write_and_close(db, settings, fopen(path, "w"), path, false);
    return access(path, W_OK) == 0 ? replace_file(db, settings, path, file.st_mode & 0777)
                                   : cannot_write(path);
}
