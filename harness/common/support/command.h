/* Lists of strings, and running one as a command. No shell ever sees them. */
#ifndef KZOO_COMMAND_H
#define KZOO_COMMAND_H

#include <kzoo/base.h>

/* Starts zeroed. Once it has a word, it ends with NULL. */
typedef struct {
    const char **words;
    int count;
} kz_words;

/* Gives the list's own copy. A process that cannot find these few bytes aborts. */
const char *kz_add_word(kz_words *list, const char *format, ...) KZ_PRINTF(2, 3);

/* The words end with NULL. Those of an empty list may be NULL themselves. */
void kz_add_words(kz_words *list, const char *const *words);
#define KZ_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An environment variable, or `fallback` if it is unset or empty. */
const char *kz_variable(const char *name, const char *fallback);

/* Adds the words of an environment variable, or else of `fallback`. Spaces part them, except
 * within quotes or after a backslash. Nothing is expanded, so $ORIGIN reaches the linker. */
void kz_add_variable(kz_words *list, const char *name, const char *fallback);

bool kz_has_word(const kz_words *list, const char *word);
void kz_drop_last_word(kz_words *list);
void kz_free_words(kz_words *list);

/* Runs a command, whose errors go to ours. With `output`, what it prints comes back from malloc;
 * without, that goes to standard error too. `size` is optional. KZ_UNSUPPORTED if it cannot be
 * started, and KZ_FAILED if it fails. */
kz_status kz_run_command(const char *const *command, char **output, size_t *size);

/* The same, but what `output` does not take is dropped. If `errors` is a file other than our
 * standard error, nobody would see a prompt, and so the command has no input. */
kz_status kz_capture_command(const char *const *command, char *const *environment, int errors,
                             char **output, size_t *size);

#endif
