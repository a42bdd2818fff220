/* Results as people read them. */
#ifndef KZOO_TABLE_H
#define KZOO_TABLE_H

#include <kzoo/result.h>

#include <stdio.h>

/* One line: the model, its size, and its driver. */
void kz_print_device(FILE *out, const kz_device_info *device);
void kz_print_ceilings(FILE *out, const kz_run *run, const char *mode);

/* A line for the case, with each variant's error ratio. */
void kz_print_checked(FILE *out, const kz_result *const *results, int count);

/* Set the first three fields, and zero the rest. */
typedef struct {
    FILE *out;
    kz_device_kind device;
    bool with_kernels;

    /* What the columns' titles were last printed for. */
    const kz_op *op;
    bool by_arithmetic;
} kz_results_table;

/* The case, then a line for each variant. The titles go above an op's first case, and wherever the
 * limit that binds changes between memory and arithmetic. */
void kz_print_timed(kz_results_table *table, const kz_result *const *results, int count);

#endif
