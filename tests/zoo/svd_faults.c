/* Wrong SVD variants for the CPU. Most spoil a right answer in one way. */
#include <svd/svd.h>

#include <math.h>

typedef const kz_svd_args *call;

static int64_t workspace(call args, const kz_context *context) {
    int64_t bytes = -1;
    kz_svd_workspace(args, context, &bytes);
    return bytes;
}

static kz_status no_rounds(call args, const kz_context *context) {
    kz_svd_args hasty = *args;
    hasty.iters = 0;
    return kz_svd(&hasty, context);
}

static kz_status flipped(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t row = 0; row < args->m; row++)
        args->u[row * args->k] *= -1;
    return KZ_OK;
}

static kz_status inflated(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->s[0] *= 1.05F;
    return KZ_OK;
}

static void swap_first_columns(float *x, int64_t rows, int64_t k) {
    for (int64_t row = 0; row < rows; row++) {
        float first = x[row * k];
        x[row * k] = x[row * k + 1];
        x[row * k + 1] = first;
    }
}

static kz_status unsorted(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    swap_first_columns(args->u, args->m, args->k);
    swap_first_columns(args->v, args->n, args->k);
    swap_first_columns(args->s, 1, args->k);
    return KZ_OK;
}

static kz_status negative(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->s[args->k - 1] = -1e-20F;
    return KZ_OK;
}

/* Right but for the vector of a value that is zero, which adds nothing to the product. */
static kz_status repeated_vector(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t row = 0; row < args->n; row++)
        args->v[row * args->k + args->k - 1] = args->v[row * args->k];
    return KZ_OK;
}

static kz_status coarse(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->m * args->k; i++)
        args->u[i] *= 1 + 0x1p-12F;
    return KZ_OK;
}

static kz_status threshold(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->k; i++)
        args->s[i] = args->s[i] < 1e-10F ? 0 : args->s[i];
    return KZ_OK;
}

static kz_status divides_by_zero(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->u[0] = args->s[0] > 0 ? args->u[0] : NAN;
    return KZ_OK;
}

static kz_status hides_nan(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->s[0] = fmaxf(args->s[0], 0);
    return KZ_OK;
}

KZ_VARIANT(svd, no_rounds, .role = KZ_MUTANT, .run = no_rounds, .workspace = workspace);
KZ_VARIANT(svd, flipped, .role = KZ_MUTANT, .run = flipped, .workspace = workspace);
KZ_VARIANT(svd, inflated, .role = KZ_MUTANT, .run = inflated, .workspace = workspace);
KZ_VARIANT(svd, unsorted, .role = KZ_MUTANT, .run = unsorted, .workspace = workspace);
KZ_VARIANT(svd, negative, .role = KZ_MUTANT, .run = negative, .workspace = workspace);
KZ_VARIANT(svd, repeated_vector, .role = KZ_MUTANT, .run = repeated_vector, .workspace = workspace);
KZ_VARIANT(svd, coarse, .role = KZ_MUTANT, .run = coarse, .workspace = workspace);
KZ_VARIANT(svd, coarse_tf32, .role = KZ_MUTANT, .run = coarse, .workspace = workspace,
           .precision = KZ_PRECISION_TF32);
KZ_VARIANT(svd, threshold, .role = KZ_MUTANT, .run = threshold, .workspace = workspace);
KZ_VARIANT(svd, divides_by_zero, .role = KZ_MUTANT, .run = divides_by_zero, .workspace = workspace);
KZ_VARIANT(svd, hides_nan, .role = KZ_MUTANT, .run = hides_nan, .workspace = workspace);
