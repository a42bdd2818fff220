/* Where the results of `check`, `bench`, `profile` and `sweep` go: the store, and JSON Lines. */
#ifndef KZOO_OUTPUT_H
#define KZOO_OUTPUT_H

#include "cli/options.h"
#include "store/record.h"
#include "tables/table.h"

/* Set the first three fields, and zero the rest. Close `db` whatever happens. */
typedef struct {
    const kz_options *options;
    bool stores;
    kz_run_tags tags; /* of a sweep */

    double start;
    kz_database db; /* in memory if it serves --json alone */
    int64_t run_id;
    kz_results_table table;
} kz_output;

/* Opens the store, and gives a sink whose closure is the output. */
kz_status kz_open_output(kz_output *output, kz_sink *sink);

/* Stores a result. With --json, prints it too if `shown`. */
kz_status kz_keep_result(kz_output *output, const kz_result *result, bool shown);

void kz_print_totals(const kz_output *output, const kz_totals *totals);

#endif
