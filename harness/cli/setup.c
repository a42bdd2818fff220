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

kz_request kz_request_of(const kz_options *options) {
    kz_request request = options->request;
    /* A solution is written for the published sizes, and not for the edge cases. */
    if (options->problem_words.count && !request.suite && !request.inputs &&
        request.purpose != KZ_PROFILE)
        request.suite = "quick";
    return request;
}

kz_status kz_load_tuning(const kz_options *options, kz_plan *plan, kz_tuning *tuning) {
    const char *path = kz_database_path(options);
    kz_database db = {0};
    kz_tuning_store store = kz_tuning_store_in(&db);
    struct stat facts;
    if (stat(path, &facts) == 0 ? facts.st_size == 0 : errno == ENOENT)
        return KZ_OK;
    kz_status status = kz_open_database(&db, path, KZ_TO_READ);
    if (status == KZ_OK)
        status = kz_read_tuning(plan, &store, tuning);
    kz_close_database(&db);
    return status;
}

void kz_settle_tuning(const kz_options *options, const kz_plan *plan, const kz_tuning *tuning) {
    char reason[KZ_MESSAGE_SIZE] = "";
    kz_database db = {0};
    kz_tuning_store store = kz_tuning_store_in(&db);
    kz_append(reason, sizeof reason, "%s", kz_message());
    kz_end_tuning(plan, tuning);
    if (tuning->wrong.count > 0 && (kz_open_for_writing(options, &db) != KZ_OK ||
                                    kz_withdraw_wrong(plan, tuning, &store) != KZ_OK))
        kz_notice("the winners that failed cannot be withdrawn: %s", kz_message());
    kz_close_database(&db);
    kz_set_message("%s", reason);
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
