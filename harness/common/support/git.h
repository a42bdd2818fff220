/* Running git. No shell sees the arguments, git takes no optional locks, and the repository is the
 * folder's own, whatever GIT_DIR and the like a hook has left in the environment. */
#ifndef KZOO_SUPPORT_GIT_H
#define KZOO_SUPPORT_GIT_H

#include "support/command.h"

/* The arguments end with NULL. What git prints comes back from malloc, less a last line break, and
 * is NULL after a failure; `output` and `size` are optional. KZ_ENVIRONMENT if git cannot be
 * started, and KZ_FAILED if it fails, with its own words, in English, as the message. */
kz_status kz_run_git(const char *folder, const char *const *arguments, char **output, size_t *size);

/* KZ_GIT(folder, &text, "rev-parse", "HEAD") */
#define KZ_GIT(FOLDER, OUTPUT, ...) kz_run_git(FOLDER, KZ_WORDS(__VA_ARGS__), OUTPUT, NULL)

/* The full id of the commit that git takes `revision` to mean, from malloc. KZ_FAILED if none. */
kz_status kz_resolve_commit(const char *folder, const char *revision, char **id);

#endif
