/* The rules by which an output's elements pass or fail. */
#ifndef KZOO_COMPARE_H
#define KZOO_COMPARE_H

#include "cases/adapter.h"
#include "devices/bounds.h"
#include "verify/spread.h"

/* kz_bound_in and kz_ratio_in, by a type's constant. */
double kz_bound(kz_type type, kz_bounded expected);
double kz_element_ratio(kz_type type, kz_bounded expected, double got);

/* What has been seen of one output. Starts as zeros. */
typedef struct {
    double worst_ratio;
    kz_spread wrong;
    int64_t worst;        /* of the wrong elements; the first among equals */
    kz_bounded expected;  /* for that element, if bounded */
    uint64_t wanted_bits; /* or if exact */
} kz_comparison;

/* Elements [first, first + count) of a view, and what the reference says of them. */
typedef struct {
    const kz_view *view;
    int64_t first, count;
    const void *want;
    double bounds[KZ_CHUNK];
} kz_chunk;

/* Works out the bounds, once for all variants. */
void kz_prepare_chunk(kz_chunk *chunk);

/* `got` is the whole dense output. */
void kz_compare_chunk(const kz_chunk *chunk, const void *got, uint8_t poison, kz_comparison *seen);

void kz_merge_comparison(kz_comparison *seen, const kz_comparison *other);

/* Adds the comparison's worst error to the findings, with a description if it fails. */
void kz_report_comparison(const kz_comparison *seen, const kz_view *view, const void *got,
                          kz_findings *findings);

#endif
