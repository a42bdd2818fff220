#include "support/command.h"

#include "support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <popt.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

const char *kz_add_word(kz_words *list, const char *format, ...) {
    char *word;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    const char **grown = realloc(list->words, ((size_t)list->count + 2) * sizeof *grown);
    if (length < 0 || !grown)
        abort();
    list->words = grown;
    list->words[list->count++] = word;
    list->words[list->count] = NULL;
    return word;
}

void kz_add_words(kz_words *list, const char *const *words) {
    for (; words && *words; words++)
        kz_add_word(list, "%s", *words);
}

const char *kz_variable(const char *name, const char *fallback) {
    const char *value = getenv(name);
    return value && *value ? value : fallback;
}

void kz_add_variable(kz_words *list, const char *name, const char *fallback) {
    const char *text = kz_variable(name, fallback);
    if (text[strspn(text, " \t\n")] == '\0')
        text = fallback;
    /* popt refuses only a text that ends in a backslash, or has no word. */
    kz_words line = {0}, words = {0};
    if (poptParseArgvString(kz_add_word(&line, "%s ", text), &words.count, &words.words) == 0)
        kz_add_words(list, words.words);
    free(words.words);
    kz_free_words(&line);
}

bool kz_has_word(const kz_words *list, const char *word) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->words[i], word) == 0)
            return true;
    return false;
}

void kz_drop_last_word(kz_words *list) {
    free((char *)list->words[--list->count]);
    list->words[list->count] = NULL;
}

void kz_free_words(kz_words *list) {
    while (list->count)
        kz_drop_last_word(list);
    free(list->words);
    list->words = NULL;
}

static kz_status run(const char *const *command, char *const *environment, int output, int errors) {
    const char *name = command[0];
    if (output < 0 || errors < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot make a temporary file: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    if (fcntl(STDERR_FILENO, F_GETFD) != 0)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (errors != STDERR_FILENO) {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    }
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int status = 0;
    int error =
        posix_spawnp(&child, name, &actions, &attributes, (char *const *)command, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error)
        return kz_fail(KZ_UNSUPPORTED, "cannot run %s: %s", name, strerror(error));
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return kz_fail(KZ_ENVIRONMENT, "cannot wait for %s: %s", name, strerror(errno));
    if (WIFSIGNALED(status))
        return kz_fail(KZ_FAILED, "%s died of signal %d (%s)", name, WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    return status ? kz_fail(KZ_FAILED, "%s exited with status %d", name, WEXITSTATUS(status))
                  : KZ_OK;
}

kz_status kz_capture_command(const char *const *command, char *const *environment, int errors,
                             char **output, size_t *size) {
    int file = kz_above_streams(memfd_create("kzoo-output", MFD_CLOEXEC));
    kz_status status = run(command, environment, file, errors);
    if (status == KZ_OK && output)
        status = kz_read_open_file(file, command[0], output, size);
    if (file >= 0)
        close(file);
    return status;
}

kz_status kz_run_command(const char *const *command, char **output, size_t *size) {
    return output ? kz_capture_command(command, environ, STDERR_FILENO, output, size)
                  : run(command, environ, STDERR_FILENO, STDERR_FILENO);
}
