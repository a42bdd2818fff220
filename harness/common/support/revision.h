/* What a git checkout says of the code in it. */
#ifndef KZOO_SUPPORT_REVISION_H
#define KZOO_SUPPORT_REVISION_H

#include "support/text.h"

#define KZ_UNKNOWN_COMMIT "unknown"

/* A text that is not known is empty. All are plain UTF-8, and short enough for import. */
typedef struct {
    char commit_id[256]; /* with "-dirty" if the tree has changes, or else KZ_UNKNOWN_COMMIT */
    char repository[1000], subject[1000];
    kz_word committed_at;
    int64_t depth; /* the number of its ancestors, or -1 */
} kz_revision;

/* One of which only the id is known. */
kz_revision kz_bare_revision(const char *commit_id);

/* What this kzoo was built from. */
const kz_revision *kz_own_revision(void);

/* Of the checkout that holds a folder. Outside any, or before its first commit, the commit is
 * unknown. So it is after a failure, which means that git could not say. */
kz_status kz_read_revision(const char *folder, kz_revision *revision);

#endif
