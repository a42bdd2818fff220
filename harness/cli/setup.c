#include "cli/setup.h"

#include "cli/console.h"
#include "support/host.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static void note_signal(int number) {
    kz_interrupted = number;
}

void kz_catch_signals(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < KZ_COUNT(signals); i++) {
        struct sigaction old, action = {.sa_handler = note_signal};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

kz_status kz_open_for_writing(const kz_options *options, kz_database *db) {
    const char *path = kz_database_path(options);
    bool is_default = strcmp(path, KZ_DEFAULT_DATABASE) == 0;
    kz_status status =
        is_default && mkdir("results", 0777) != 0 && errno != EEXIST
            ? kz_fail(KZ_ENVIRONMENT, "cannot make the folder of %s: %s", path, strerror(errno))
            : kz_open_database(db, path, KZ_TO_CREATE);
    if (is_default && status == KZ_ENVIRONMENT)
        return kz_fail(status, "%s; --db or KZOO_DB names another file", kz_message());
    KZ_TRY(status);
    return kz_add_new_axes(db, options->registry);
}
