#include "revisions/process.h"

#include "support/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static bool redirect(int stream, const char *path, int flags) {
    int file = path ? open(path, flags | O_CLOEXEC, 0666) : STDERR_FILENO;
    return file >= 0 && dup2(file, stream) >= 0;
}

static void become(kz_process process) {
    /* In a hook these name the user's own index and files, which no tree of ours may touch. */
    static const char *const hooks_settings[] = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE",
                                                 "GIT_COMMON_DIR", "GIT_PREFIX"};
    for (int i = 0; i < KZ_COUNT(hooks_settings); i++)
        unsetenv(hooks_settings[i]);
    const int writing = O_WRONLY | O_CREAT | O_TRUNC;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTTOU, SIG_IGN); /* its group is not the terminal's, but may write there */
    for (int i = 0; i < process.settings->count; i++)
        putenv((char *)process.settings->words[i]);
    if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
        redirect(STDOUT_FILENO, process.output, writing) &&
        redirect(STDERR_FILENO, process.errors, writing) &&
        (!process.folder || chdir(process.folder) == 0))
        execvp(process.command[0], (char *const *)process.command);
    fprintf(stderr, "kzoo: cannot run %s: %s\n", process.command[0], strerror(errno));
    _exit(127);
}

/* The group gets the signal that we got, and SIGKILL if we get another while it lives. */
static kz_status wait_for(pid_t child, int *status) {
    for (int told = 0;;) {
        if (kz_interrupted)
            kill(-child, told++ ? SIGKILL : kz_interrupted);
        if (waitpid(child, status, 0) == child)
            return KZ_OK;
        if (errno != EINTR)
            return kz_fail(KZ_ENVIRONMENT, "cannot wait for a process: %s", strerror(errno));
    }
}

kz_status kz_run_process(kz_process process, int *exit_status) {
    if (kz_interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot start a process: %s", strerror(errno));
    if (child == 0)
        become(process);
    setpgid(child, child);
    int status = 0;
    KZ_TRY(wait_for(child, &status));
    if (kz_interrupted) {
        kill(-child, SIGKILL); /* nothing may still write to a folder that is about to go */
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    }
    *exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    return KZ_OK;
}
