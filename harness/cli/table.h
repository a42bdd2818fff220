/* Results as people read them, on standard output. */
#ifndef KZOO_TABLE_H
#define KZOO_TABLE_H

#include <kzoo/result.h>

/* One line: the model, its size, and its driver. */
void kz_print_device(const kz_device_info *device);
void kz_print_ceilings(const kz_run *run, const char *mode);

/* A line for the case, with each variant's error ratio. */
void kz_print_checked(const kz_result *const *results, int count);

/* The case, then a line for each variant. The columns' titles go above an op's first case. */
void kz_print_timed(const kz_result *const *results, int count, kz_device_kind device,
                    bool with_titles);

#endif
