/* Mutants of the SVD that stop too soon, or say the wrong thing about it. */
#include "mutant.h"

static bool is_free(call args) {
    return args->iters == KZ_SVD_AUTO && args->extra == KZ_SVD_AUTO;
}

static kz_status fixed_rounds(call args, const kz_context *context) {
    return run_with(args, is_free(args) ? SVD_ROUNDS : args->iters, args->extra, context);
}
KZ_VARIANT(svd, fixed_rounds, .role = KZ_MUTANT, .run = fixed_rounds, .workspace = workspace,
           .idea = "makes four rounds, whatever the spectrum");

static kz_status until_still(call args, const kz_context *context) {
    if (!is_free(args))
        return kz_svd(args, context);
    float before[2] = {0};
    for (int64_t rounds = SVD_ROUNDS; rounds < KZ_SVD_MAX_ITERS; rounds++) {
        KZ_TRY(run_with(args, rounds, KZ_SVD_AUTO, context));
        float first = args->s[0], last = args->s[args->k - 1];
        if (!(fmaxf(first - before[0], last - before[1]) >
              args->tolerance / 10 * last + 1e-6 * first))
            break;
        before[0] = first;
        before[1] = last;
    }
    return KZ_OK;
}
KZ_VARIANT(svd, until_still, .role = KZ_MUTANT, .run = until_still, .supports = is_plain,
           .workspace = workspace,
           .idea = "stops once a round moves the values by under a tenth of the tolerance");

static kz_status ignores_tolerance(call args, const kz_context *context) {
    kz_svd_args loose = *args;
    loose.tolerance = 0;
    return kz_svd(&loose, context);
}
KZ_VARIANT(svd, ignores_tolerance, .role = KZ_MUTANT, .run = ignores_tolerance,
           .workspace = workspace, .idea = "stops at the default tolerance");

static kz_status clamps_tolerance(call args, const kz_context *context) {
    kz_svd_args loose = *args;
    loose.tolerance = fmax(svd_tolerance(args), 1e-3);
    return kz_svd(&loose, context);
}
KZ_VARIANT(svd, clamps_tolerance, .role = KZ_MUTANT, .run = clamps_tolerance,
           .workspace = workspace, .idea = "takes any tolerance below 0.001 for 0.001");

static kz_status loose_if_narrow(call args, const kz_context *context) {
    return args->type == KZ_F32 ? kz_svd(args, context) : ignores_tolerance(args, context);
}
KZ_VARIANT(svd, loose_if_narrow, .role = KZ_MUTANT, .run = loose_if_narrow, .workspace = workspace,
           .idea = "its path for the narrow types stops at the default tolerance");

static kz_status low_cap(call args, const kz_context *context) {
    enum { CAP = 8 };
    KZ_TRY(kz_svd(args, context));
    if (args->iters == KZ_SVD_AUTO && *args->rounds > CAP)
        *args->rounds = -CAP;
    return KZ_OK;
}
KZ_VARIANT(svd, low_cap, .role = KZ_MUTANT, .run = low_cap, .workspace = workspace,
           .idea = "reports that it gave up, wherever it needs more than eight rounds");

static kz_status boasts(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    *args->error *= *args->error * *args->error;
    return KZ_OK;
}
KZ_VARIANT(svd, boasts, .role = KZ_MUTANT, .run = boasts, .workspace = workspace,
           .idea = "reports the cube of its error");

static kz_status counts_passes(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    *args->rounds = 2 * *args->rounds + 2;
    return KZ_OK;
}
KZ_VARIANT(svd, counts_passes, .role = KZ_MUTANT, .run = counts_passes, .workspace = workspace,
           .idea = "reports its passes over a as its rounds");
