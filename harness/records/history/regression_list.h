/* The regressions that a user asks about: finding, accepting, writing and remeasuring them. */
#ifndef KZOO_REGRESSION_LIST_H
#define KZOO_REGRESSION_LIST_H

#include "history/regressions.h"
#include "history/streams.h"

/* A GPU's number depends on the host and on CUDA_VISIBLE_DEVICES, so only its UUID is stored. */
typedef struct {
    kz_word name; /* as --device takes it: "cpu" or a number */
    kz_word uuid;
} kz_local_device;

typedef KZ_LIST(kz_local_device) kz_local_devices;

/* Set the first group of fields, and zero the rest. */
typedef struct {
    kz_selection selection;
    const char *label, *device, *commit; /* filters, as the options of those names; or NULL */
    bool with_dirty, with_accepted;
    bool accept, revoke; /* at most one */
    const char *because;
    const kz_listener *listener;
    /* Adds this host's devices. Opening them is slow, so it is called only when they matter. */
    kz_status (*find_devices)(const void *closure, kz_local_devices *devices);
    const void *closure;

    kz_database db;
    kz_history history;
    kz_local_devices devices;
    kz_regressions regressions;
    int counts[KZ_REGRESSION_STATES]; /* with the accepted ones that are not listed */
    int series_seen, series_selected;
    int unjudged; /* series whose latest run is of a changed tree, and left out */
    kz_observation latest_unjudged;
} kz_regression_list;

/* Finds the selected regressions in a database, and accepts or revokes them if so asked. A filter
 * that selects nothing is KZ_BAD_INPUT. Free the list whatever this returns. */
kz_status kz_list_regressions(kz_regression_list *list, const char *path);
void kz_free_regression_list(kz_regression_list *list);

/* JSON reorders the slowdowns, so write a list only once. */
kz_status kz_write_regressions(kz_regression_list *list, const kz_streams *streams);

/* A line on the series that were not judged, if any: a slowdown there could pass for health. */
void kz_write_unjudged(const kz_regression_list *list, FILE *out);

/* For each unconfirmed jump on a device of this host, the command that times it again. */
kz_status kz_write_remeasures(kz_regression_list *list, const char *program,
                              const char *const *loads, int load_count, FILE *out);

#endif
