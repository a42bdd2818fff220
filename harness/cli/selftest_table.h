/* What `selftest` prints: a line for each mutant, and the totals. */
#ifndef KZOO_SELFTEST_TABLE_H
#define KZOO_SELFTEST_TABLE_H

#include "cli/options.h"
#include "selftest/mutants.h"

enum { KZ_TOLERANCES = 2 };

/* Counts of mutants. Starts as zeros. */
typedef struct {
    int caught, survived, skipped;
    int tried[KZ_TOLERANCES], missed[KZ_TOLERANCES]; /* by allclose */
} kz_score;

void kz_score_mutants(const kz_op_selftest *test, kz_score *score);
void kz_print_score(FILE *out, const kz_score *score, double seconds);

/* As a table or as JSON Lines. The device and the columns' titles go above its first op. */
void kz_print_mutants(const kz_options *options, const kz_device_info *device,
                      const kz_op_selftest *test, bool with_titles);

#endif
