/* Whether a checkout differs from its commit. What running kzoo leaves in it is no change, or the
 * first run would make every later one dirty. */
#ifndef KZOO_SUPPORT_CHANGES_H
#define KZOO_SUPPORT_CHANGES_H

#include <kzoo/base.h>

/* `top` is the checkout's top folder. */
kz_status kz_find_changes(const char *top, bool *has_changes);

#endif
