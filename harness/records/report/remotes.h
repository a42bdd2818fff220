/* From a git remote to its pages on the web. */
#ifndef KZOO_REMOTES_H
#define KZOO_REMOTES_H

#include "report/site.h"

/* "https://github.com/me/kernels/commit/" for "git@github.com:me/kernels.git". It is http or https,
 * and has no user or password. It is empty for a folder, or a remote of any other form. */
kz_phrase kz_commit_pages(const char *remote);

#endif
