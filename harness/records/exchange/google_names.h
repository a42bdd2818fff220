/* What a name from Google Benchmark says. It is the function, its arguments, and then the settings
 * in a fixed order: BM_copy/fast/1024/rows:8/min_time:0.500/repeats:3/manual_time/threads:2. */
#ifndef KZOO_GOOGLE_NAMES_H
#define KZOO_GOOGLE_NAMES_H

#include "store/members.h"
#include "support/text.h"

enum { KZ_LONGEST_GOOGLE_NAME = 4096 };

typedef struct {
    char op[KZ_LONGEST_GOOGLE_NAME + 1], variant[2 * KZ_LONGEST_GOOGLE_NAME];
    char *params;  /* release it with sqlite3_free */
    kz_word timer; /* such as manual_time, or empty */
    bool is_whole; /* no setting was left out */
} kz_google_name;

/* `repetitions` tells the setting `repeats` from an argument of that name. With `op`, the function
 * starts the variant. */
kz_status kz_split_google_name(const char *name, int64_t repetitions, const char *op,
                               kz_google_name *split);

/* The op, variant and params that the name had in format 1; see exchange/former_names.h. */
kz_status kz_split_google_name_as_before(const char *name, kz_google_name *split);

#endif
