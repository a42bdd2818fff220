/* The self-test: whether the checks catch each mutant, and whether a plain allclose would have. */
#ifndef KZOO_SELFTEST_H
#define KZOO_SELFTEST_H

#include <kzoo/harness.h>

enum { KZ_TOLERANCES = 2 };

extern const char *const kz_tolerance_names[KZ_TOLERANCES]; /* of allclose: "1e-4" and so on */

/* A tolerance that rejects the right variant says nothing about a wrong one. */
typedef enum { KZ_ALLCLOSE_MISSED, KZ_ALLCLOSE_CAUGHT, KZ_ALLCLOSE_UNKNOWN } kz_allclose_answer;

typedef struct {
    kz_result result;      /* its failure; or else its last pass, unverified case or skip */
    const char *check;     /* that caught it, or NULL; docs/selftest.md lists them */
    int cases, benchmarks; /* that it ran, up to and with the failure */
    bool is_harmless;      /* it is `excused`, and declined every case */
    double allclose_error; /* the least tolerance that passes it; NaN if that was not measured */
    kz_allclose_answer allclose[KZ_TOLERANCES];
} kz_mutant_result;

typedef struct {
    const kz_device_info *device;
    bool is_first;    /* on that device */
    kz_case ordinary; /* which allclose is given */
    const kz_mutant_result *mutants;
    int count;
} kz_op_selftest;

/* Counts of mutants. */
typedef struct {
    int caught, survived, skipped;
    int unverified, harmless;                        /* neither caught nor passed */
    int tried[KZ_TOLERANCES], missed[KZ_TOLERANCES]; /* by allclose */
    bool is_final;                                   /* the test ran to its end, and had mutants */
} kz_score;

typedef void (*kz_selftest_sink)(const void *closure, const kz_op_selftest *op);

/* KZ_FAILED if a mutant survives or is only ever skipped, or if a right variant fails too. The
 * score starts as zeros. */
kz_status kz_run_selftest(kz_harness *harness, const kz_request *request, kz_selftest_sink sink,
                          const void *closure, kz_score *score);

#endif
