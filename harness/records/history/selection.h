/* Choosing among stored results, whose ops need not be ours, and writing a stored case as words. */
#ifndef KZOO_SELECTION_H
#define KZOO_SELECTION_H

#include "model/query.h"

/* A variant with its knobs, on a case, as the database has them. */
typedef struct {
    const char *op, *variant, *params, *knobs;
} kz_stored_trial;

/* Set the first two fields, and zero the rest. */
typedef struct {
    const kz_registry *registry;
    const kz_query *query;
    bool used[KZ_MAX_WORDS]; /* for each pattern */
} kz_selection;

/* A case without an axis or a knob that the query sets is not selected. */
kz_status kz_is_selected(kz_selection *selection, kz_stored_trial trial, bool *selected);

/* KZ_BAD_INPUT if a pattern has matched nothing so far: a misspelling must not look like health. */
kz_status kz_check_patterns(const kz_selection *selection);

/* Whether the text is whole words of the model's name, or the start of the card's UUID. */
bool kz_names_device(const char *text, const char *device, const char *device_uuid);

/* Appends " rows=4 cols=9 vector.block=128", quoted as a shell needs. */
kz_status kz_append_settings(kz_stored_trial trial, char *text, size_t size);

typedef struct {
    char text[4 * KZ_CASE_TEXT_SIZE];
} kz_trial_text;

/* Appends the same, and then " (hot)" for any mode but cold. */
kz_status kz_describe_trial(kz_stored_trial trial, const char *mode, kz_trial_text *name);

/* The stored precision if it is below float32's and the variant's name does not say it already;
 * or else "". */
const char *kz_precision_to_show(const char *variant, const char *precision);

/* Four figures, or all of the whole ones. */
kz_word kz_time_text(double microseconds);

/* A hash cut to ten digits, with its -dirty; any other name whole. */
kz_word kz_short_commit(const char *commit_id);

#endif
