/* The user's repository, and trees of its commits. Nothing here writes to the repository. */
#ifndef KZOO_REVISIONS_CHECKOUT_H
#define KZOO_REVISIONS_CHECKOUT_H

#include "support/command.h"
#include "support/files.h"
#include "support/listener.h"

/* The absolute name of a file that need not exist. Links are resolved, but for the last name: each
 * revision has its own link. */
kz_path kz_locate(const char *path);

/* The rest of a located path after `top` and its slash; NULL if it lies elsewhere. */
const char *kz_path_within(const char *top, const char *path);

/* The top folder of the repository that holds the files. If they lie in several, or there are no
 * files, it is that of the current folder. */
kz_status kz_find_repository(const kz_words *files, kz_path *top);

/* A commit's full name, and then a line for people: its short name and its subject. */
typedef struct {
    char id[72], title[200];
} kz_named_commit;

kz_status kz_name_commit(const char *top, const char *revision, kz_named_commit *commit);

bool kz_is_tracked(const char *top, const char *relative);

/* Puts a commit's files in a folder, with those of the submodules that the user has. */
kz_status kz_check_out(const char *top, const char *commit, const char *folder,
                       const kz_listener *listener);

/* ---- search_paths.c ---- */

/* Adds the folders from which Python imports with no help from PYTHONPATH, such as those of
 * `pip install -e`. A Python that does not start has none. */
void kz_find_python_folders(kz_words *folders);

/* Adds NAME=VALUE for each variable that has to change, so that what led into `top` leads into
 * `tree`. Untracked folders, such as a virtual environment, stay as they are. */
void kz_redirect_search_paths(const char *top, const char *tree, const kz_words *python_folders,
                              kz_words *settings);

#endif
