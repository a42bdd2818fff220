/* The JSON objects that a database holds, such as a case's params. */
#ifndef KZOO_MEMBERS_H
#define KZOO_MEMBERS_H

#include "store/database.h"
#include "support/json.h"

#include <kzoo/harness.h>

/* The columns of the view `results` that hold one. */
#define KZ_OBJECT_COLUMNS "params knobs metrics libraries kernels"

/* KZ_BAD_INPUT unless `json` is one object. KZ_UNSUPPORTED if a member cannot be a C string, as one
 * with \u0000 cannot; a database may hold that, and the members then end before it. A nested value
 * has its JSON as its text. The members start as zeros; free them whatever this returns. */
kz_status kz_read_members(const char *json, kz_members *members);

void kz_append_json_text(sqlite3_str *json, const char *text);

/* The members as an object in the store's spelling, so that equal cases have equal text: keys are
 * sorted, and reals are shortest. Release it with sqlite3_free. */
kz_status kz_sorted_object(kz_members *members, char **json);

/* A case's params with the defaults of the axes that they lack; NULL if they lack none, the op is
 * not known, or they cannot be respelled. Release it with sqlite3_free. */
kz_status kz_complete_params(const kz_registry *registry, const char *op, const char *params,
                             char **completed);

#endif
