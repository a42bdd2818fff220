/* What `merge` and `import` share: each file on the command line goes in whole, or not at all. */
#ifndef KZOO_CLI_MERGE_H
#define KZOO_CLI_MERGE_H

#include "cli/options.h"
#include "store/open.h"

/* Presents a file as a database, which is closed whatever this returns. */
typedef kz_status (*kz_source_opener)(const kz_options *, const char *path, kz_database *source);

/* A bad file is named and does not stop the others. */
kz_status kz_merge_operands(const kz_options *options, kz_source_opener open_source);

#endif
