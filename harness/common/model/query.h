/* From a command line's patterns and knob settings to the variants that will run. */
#ifndef KZOO_QUERY_H
#define KZOO_QUERY_H

#include "model/axes.h"
#include "model/precisions.h"

#include <kzoo/harness.h>

/* NAME=V,V,...: an axis, or VARIANT.KNOB. */
typedef struct {
    kz_word name;
    const char *values;
} kz_setting;

enum { KZ_MAX_WORDS = 128, KZ_MAX_TRIALS = 256 };

typedef struct {
    kz_case c;
    uint32_t stated; /* a bit for each axis that the suite's row, the query or a file gave */
} kz_planned_case;

/* What the user asked for. */
typedef struct {
    const char *patterns[KZ_MAX_WORDS];
    const char *exceptions[KZ_MAX_WORDS]; /* patterns of what to leave out */
    kz_setting axes[KZ_MAX_WORDS], knobs[KZ_MAX_WORDS];
    int pattern_count, exception_count, axis_count, knob_count;
    int first_variant; /* the registry's variants before this one are left out */
    bool lenient;      /* a case that its op refuses is left out, and is no error */
    /* Optional: completes each case before it is validated. KZ_UNSUPPORTED leaves it out. */
    kz_status (*fit)(void *closure, kz_planned_case *planned);
    void *closure;
} kz_query;

/* Adds a pattern or a setting. The word must outlive the query. */
kz_status kz_query_add(kz_query *query, const char *word);
kz_status kz_query_except(kz_query *query, const char *pattern);

bool kz_query_names(const kz_query *query, const kz_axis *axis);

/* A variant with one value for each of its knobs. */
typedef struct {
    int variant; /* in the registry */
    int64_t knobs[KZ_MAX_KNOBS];
    unsigned knobs_set; /* a bit for each knob set by hand */
    bool named;         /* a pattern spelled out its name */
    uint32_t spared;    /* a bit for each axis whose optional values it does not get */
} kz_planned_trial;

typedef struct {
    kz_planned_trial items[KZ_MAX_TRIALS];
    int count;
} kz_trial_list;

/* KZ_BAD_INPUT, with the nearest names, if a pattern or a knob setting matches nothing. */
kz_status kz_check_query(const kz_registry *registry, const kz_query *query);

/* The values that the query gives the variant's knob number `k`. There may be none. */
kz_status kz_knob_values(const kz_query *query, const kz_variant *variant, int k,
                         kz_value_list *list);

/* The op's variants that the query selects, in the order of their roles, for any device. */
kz_status kz_select(const kz_registry *registry, const kz_query *query, const kz_op *op,
                    kz_trial_list *trials);

static inline bool kz_runs_on(const kz_registered *registered, kz_device_kind device) {
    return registered->on_any_device || registered->variant->device == device;
}

/* Its knobs alone: `variant` is not set. */
kz_planned_trial kz_trial_of(const kz_result *result);

const char *kz_role_name(kz_role role);

/* Appends " <prefix>block=128" for each knob set by hand. */
void kz_append_knobs(const kz_variant *variant, const kz_planned_trial *trial, const char *prefix,
                     char *text, size_t size);

void kz_knobs_json(const kz_variant *variant, const kz_planned_trial *trial, char *json,
                   size_t size);

#endif
