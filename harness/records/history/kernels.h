/* Which of a variant's kernels accounts for a change in its time. */
#ifndef KZOO_HISTORY_KERNELS_H
#define KZOO_HISTORY_KERNELS_H

#include <kzoo/result.h>

/* The two names differ where kernels came or went, and one is then empty if none did. The times are
 * then those of all that went, and of all that came. */
typedef struct {
    char names[2][KZ_KERNEL_NAME_SIZE];
    double times_us[2];
} kz_kernel_change;

/* Takes the column `kernels` of two results, and the second's median less the first's. Both names
 * are empty if either side has no kernels, or if no kernel stands out. */
kz_kernel_change kz_find_changed_kernel(const char *before, const char *after, double change_us);

/* The later name, if there is one. */
static inline const char *kz_changed_kernel_name(const kz_kernel_change *change) {
    return change->names[change->names[1][0] != '\0'];
}

/* "kernel scan went from 10.0 to 25.0 us", with names cut to `longest`; or nothing. */
void kz_append_kernel_change(const kz_kernel_change *change, int longest, char *text, size_t size);

#endif
