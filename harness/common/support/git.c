#include "support/git.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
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

static size_t count_of(const char *const *words) {
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

static int spawn(pid_t *child, const char **command, const char **variables, int out, int errors) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int error = posix_spawnp(child, command[0], &actions, &attributes, (char *const *)command,
                             (char *const *)variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Gives an errno. */
static int start(pid_t *child, const char *folder, const char *const *arguments, int out,
                 int errors) {
    size_t count = count_of(arguments), inherited = count_of((const char *const *)environ);
    const char **command = calloc(count + 4, sizeof *command);
    const char **variables = calloc(inherited + 3, sizeof *variables);
    int error = ENOMEM;
    if (command && variables) {
        memcpy(command, (const char *[]){"git", "-C", folder}, 3 * sizeof *command);
        memcpy(command + 3, arguments, count * sizeof *command);
        variables[0] = "GIT_OPTIONAL_LOCKS=0";
        variables[1] = "LC_ALL=C";
        for (size_t i = 0, kept = 2; i < inherited; i++)
            if (!is_withheld(environ[i]))
                variables[kept++] = environ[i];
        error = spawn(child, command, variables, out, errors);
    }
    free(command);
    free(variables);
    return error;
}

/* Git's words, on one line. */
static kz_status complain(int errors, int status) {
    char *text, line[1024] = "", *rest;
    size_t size;
    KZ_TRY(kz_read_open_file(errors, "git's errors", &text, &size));
    for (char *part = strtok_r(text, "\n\t", &rest); part; part = strtok_r(NULL, "\n\t", &rest))
        kz_append(line, sizeof line, " %s", part + (kz_starts_with(part, "fatal: ") ? 7 : 0));
    free(text);
    if (WIFSIGNALED(status))
        return kz_fail(KZ_FAILED, "git died of signal %d", WTERMSIG(status));
    return line[0] ? kz_fail(KZ_FAILED, "git:%s", line)
                   : kz_fail(KZ_FAILED, "git exited with status %d", WEXITSTATUS(status));
}

static kz_status run(const char *folder, const char *const *arguments, int out, int errors) {
    pid_t child = 0;
    int status = 0, error = start(&child, folder, arguments, out, errors);
    if (error)
        return kz_fail(KZ_ENVIRONMENT, "cannot run git: %s", strerror(error));
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return kz_fail(KZ_ENVIRONMENT, "cannot wait for git: %s", strerror(errno));
    return status ? complain(errors, status) : KZ_OK;
}

kz_status kz_run_git(const char *folder, const char *const *arguments, char **output,
                     size_t *size) {
    int out = memfd_create("git-output", MFD_CLOEXEC);
    int errors = memfd_create("git-errors", MFD_CLOEXEC);
    size_t length = 0;
    if (output)
        *output = NULL;
    kz_status status =
        out < 0 || errors < 0
            ? kz_fail(KZ_ENVIRONMENT, "cannot make a temporary file: %s", strerror(errno))
            : run(folder, arguments, out, errors);
    if (status == KZ_OK && output)
        status = kz_read_open_file(out, "git's output", output, &length);
    if (status == KZ_OK && output && length && (*output)[length - 1] == '\n')
        (*output)[--length] = '\0';
    if (size)
        *size = length;
    if (out >= 0)
        close(out);
    if (errors >= 0)
        close(errors);
    return status;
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
