#include "support/command.h"

#include "support/files.h"

#include <errno.h>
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

void kz_add_words(kz_words *list, const kz_words *more) {
    for (int i = 0; i < more->count; i++)
        kz_add_word(list, "%s", more->words[i]);
}

void kz_add_variable(kz_words *list, const char *name, const char *fallback) {
    const char *text = getenv(name);
    if (!text || text[strspn(text, " \t\n")] == '\0')
        text = fallback;
    /* popt refuses only a text that ends in a backslash, or has no word. */
    kz_words line = {0}, words = {0};
    if (poptParseArgvString(kz_add_word(&line, "%s ", text), &words.count, &words.words) == 0)
        kz_add_words(list, &words);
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

static kz_status run(const kz_words *command, int output) {
    const char *name = command->words[0];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int status = -1;
    int error =
        posix_spawnp(&child, name, &actions, &attributes, (char *const *)command->words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error)
        return kz_fail(KZ_UNSUPPORTED, "cannot run %s: %s", name, strerror(error));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status))
        return kz_fail(KZ_FAILED, "%s died of signal %d (%s)", name, WTERMSIG(status),
                       strsignal(WTERMSIG(status)));
    return status ? kz_fail(KZ_FAILED, "%s exited with status %d", name, WEXITSTATUS(status))
                  : KZ_OK;
}

kz_status kz_run_command(const kz_words *command, char **output, size_t *size) {
    if (!output)
        return run(command, STDERR_FILENO);
    int file = memfd_create("kzoo-output", MFD_CLOEXEC);
    if (file < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot make a temporary file: %s", strerror(errno));
    kz_status status = run(command, file);
    if (status == KZ_OK)
        status = kz_read_open_file(file, command->words[0], output, size);
    close(file);
    return status;
}
