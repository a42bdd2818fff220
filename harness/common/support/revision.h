/* What a git checkout says of the code in it. */
#ifndef KZOO_SUPPORT_REVISION_H
#define KZOO_SUPPORT_REVISION_H

#include "support/text.h"

/* One of which only the id is known. */
kz_revision kz_bare_revision(const char *commit_id);

/* What this kzoo was built from. */
kz_revision kz_own_revision(void);

/* Of the checkout that holds a folder. Outside any, or before its first commit, the commit is
 * unknown. So it is after a failure, which means that git could not say. */
kz_status kz_read_revision(const char *folder, kz_revision *revision);

/* `top` is the checkout's top folder. */
kz_status kz_find_changes(const char *top, bool *has_changes);

#endif
