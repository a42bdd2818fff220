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

/* The case, then a line for each variant. The columns' titles go above an op's first case. */
void kz_print_timed(FILE *out, const kz_result *const *results, int count, kz_device_kind device,
                    bool with_titles);

#endif
