#include "support/git.h"

#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Those that tie git to one repository, and those that are set here. Configuration passes through,
 * as it does when git enters a submodule. */
static bool is_withheld(const char *variable) {
    static const char names[] =
        " GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_PREFIX"
        " GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_CONFIG"
        " GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_NO_REPLACE_OBJECTS GIT_REPLACE_REF_BASE GIT_NAMESPACE"
        " GIT_INTERNAL_SUPER_PREFIX GIT_OPTIONAL_LOCKS LC_ALL ";
    return strstr(names, kz_format(" %.*s ", (int)strcspn(variable, "="), variable).text) != NULL;
}

/* Puts git's words, on one line, in the place of its exit status. */
static kz_status complain(int errors) {
    char *text, line[1024] = "", *rest;
    KZ_TRY(kz_read_open_file(errors, "git's errors", &text, NULL));
    for (char *part = strtok_r(text, "\n\t", &rest); part; part = strtok_r(NULL, "\n\t", &rest))
        kz_append(line, sizeof line, " %s", part + (kz_starts_with(part, "fatal: ") ? 7 : 0));
    free(text);
    bool has_exited = kz_starts_with(kz_message(), "git exited");
    return has_exited && line[0] ? kz_fail(KZ_FAILED, "git:%s", line) : KZ_FAILED;
}

kz_status kz_run_git(const char *folder, const char *const *arguments, char **output,
                     size_t *size) {
    kz_words command = {0}, environment = {0};
    kz_add_words(&command, KZ_WORDS("git", "-C", folder));
    kz_add_words(&command, arguments);
    kz_add_words(&environment, KZ_WORDS("GIT_OPTIONAL_LOCKS=0", "LC_ALL=C"));
    for (char **variable = environ; *variable; variable++)
        if (!is_withheld(*variable))
            kz_add_word(&environment, "%s", *variable);
    int errors = kz_above_streams(memfd_create("git-errors", MFD_CLOEXEC));
    size_t length = 0;
    if (output)
        *output = NULL;
    kz_status status = kz_capture_command(command.words, (char *const *)environment.words, errors,
                                          output, &length);
    if (status == KZ_FAILED)
        status = complain(errors);
    if (status == KZ_OK && output && length && (*output)[length - 1] == '\n')
        (*output)[--length] = '\0';
    if (size)
        *size = length;
    if (errors >= 0)
        close(errors);
    kz_free_words(&command);
    kz_free_words(&environment);
    return status == KZ_UNSUPPORTED ? KZ_ENVIRONMENT : status;
}

kz_status kz_resolve_commit(const char *folder, const char *revision, char **id) {
    *id = NULL;
    if (revision[0] == '-')
        return kz_fail(KZ_FAILED, "a revision cannot start with a dash");
    /* In two steps, since a suffix would become part of a name such as ":/words". */
    char *object, peeled[128];
    KZ_TRY(KZ_GIT(folder, &object, "rev-parse", "--verify", revision));
    snprintf(peeled, sizeof peeled, "%s^{commit}", object);
    free(object);
    if (peeled[0] == '^')
        return kz_fail(KZ_FAILED, "a revision cannot be negated");
    return KZ_GIT(folder, id, "rev-parse", "--verify", peeled);
}
