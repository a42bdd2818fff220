/* Where the compilers and Python look for headers and modules. A path that leads into the user's
 * checkout would give every revision the working tree's files, and so hide what changed. */
#ifndef KZOO_REVISIONS_SEARCH_PATHS_H
#define KZOO_REVISIONS_SEARCH_PATHS_H

#include "support/command.h"

/* Adds the folders from which Python imports with no help from PYTHONPATH, such as those of
 * `pip install -e`. A Python that does not start has none. */
void kz_find_python_folders(kz_words *folders);

/* Adds NAME=VALUE for each variable that has to change, so that what led into `top` leads into
 * `tree`. Untracked folders, such as a virtual environment, stay as they are. */
void kz_redirect_search_paths(const char *top, const char *tree, const kz_words *python_folders,
                              kz_words *settings);

#endif
