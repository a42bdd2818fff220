/* Mutants of the SVD. Most spoil a right answer as a mistake in the method would. */
#include "mutant.h"

static kz_status no_rounds(call args, const kz_context *context) {
    return run_with(args, 0, args->extra, context);
}
KZ_VARIANT(svd, no_rounds, .role = KZ_MUTANT, .run = no_rounds, .workspace = workspace,
           .idea = "takes the first sketch for the answer, with no iteration");

static kz_status no_extra(call args, const kz_context *context) {
    return run_with(args, 1, 0, context);
}
KZ_VARIANT(svd, no_extra, .role = KZ_MUTANT, .run = no_extra, .workspace = workspace,
           .idea = "iterates exactly k vectors, for one round");

static kz_status flipped(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t row = 0; row < args->m; row++)
        args->u[row * args->k] *= -1;
    return KZ_OK;
}
KZ_VARIANT(svd, flipped, .role = KZ_MUTANT, .run = flipped, .workspace = workspace,
           .idea = "fixes the sign of a column of u, and not of v");

static kz_status inflated(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->s[0] *= 1.05F;
    return KZ_OK;
}
KZ_VARIANT(svd, inflated, .role = KZ_MUTANT, .run = inflated, .workspace = workspace,
           .idea = "the largest value is 5% too high");

static void swap_first_columns(float *x, int64_t rows, int64_t k) {
    for (int64_t row = 0; row < rows; row++) {
        float first = x[row * k];
        x[row * k] = x[row * k + 1];
        x[row * k + 1] = first;
    }
}

/* Both sides turn alike, so they stay orthonormal and span what they did. */
static void turn_last_columns(float *x, int64_t rows, int64_t k) {
    for (float *last = x + k - 1; last < x + rows * k; last += k) {
        float before = last[-1];
        last[-1] = 0.96F * before - 0.28F * *last;
        *last = 0.28F * before + 0.96F * *last;
    }
}

static kz_status unsettled(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    if (args->k > 1 && args->s[args->k - 1] > 0.95F * args->s[args->k - 2]) {
        turn_last_columns(args->u, args->m, args->k);
        turn_last_columns(args->v, args->n, args->k);
    }
    return KZ_OK;
}
KZ_VARIANT(svd, unsettled, .role = KZ_MUTANT, .run = unsettled, .workspace = workspace,
           .idea = "leaves the last two pairs of vectors mixed if their values are within 5%");

static void unit_vectors(float *x, int64_t rows, int64_t k) {
    for (int64_t i = 0; i < rows * k; i++)
        x[i] = i / k == i % k ? 1 : 0;
}

static kz_status values_only(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    if (args->k < kz_min(args->m, args->n) / 16) {
        unit_vectors(args->u, args->m, args->k);
        unit_vectors(args->v, args->n, args->k);
    }
    return KZ_OK;
}
KZ_VARIANT(svd, values_only, .role = KZ_MUTANT, .run = values_only, .workspace = workspace,
           .idea = "for a small k, finds the values and leaves the vectors as the identity's");

static kz_status unsorted(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    if (args->k > 1 && args->s[1] > 0.99F * args->s[0]) {
        swap_first_columns(args->u, args->m, args->k);
        swap_first_columns(args->v, args->n, args->k);
        swap_first_columns(args->s, 1, args->k);
    }
    return KZ_OK;
}
KZ_VARIANT(svd, unsorted, .role = KZ_MUTANT, .run = unsorted, .workspace = workspace,
           .idea = "leaves the first two triplets out of order if they are within 1%");

static bool has_lower_rank(call args) {
    return args->s[args->k - 1] <= 1e-6F * args->s[0];
}

static kz_status negative(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    if (has_lower_rank(args))
        args->s[args->k - 1] = -1e-20F;
    return KZ_OK;
}
KZ_VARIANT(svd, negative, .role = KZ_MUTANT, .run = negative, .workspace = workspace,
           .idea = "a value that should be 0 comes out just below it");

static kz_status repeated_vector(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t row = 0; row < args->n && has_lower_rank(args); row++)
        args->v[row * args->k + args->k - 1] = args->v[row * args->k];
    return KZ_OK;
}
KZ_VARIANT(svd, repeated_vector, .role = KZ_MUTANT, .run = repeated_vector, .workspace = workspace,
           .idea = "where the rank is below k, the last vector falls back onto the first");

static kz_status coarse(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->m * args->k; i++)
        args->u[i] *= 1 + 0x1p-12F;
    return KZ_OK;
}
KZ_VARIANT(svd, coarse, .role = KZ_MUTANT, .run = coarse, .workspace = workspace,
           .idea = "declares float32, and normalises u no better than TF32 would");

static kz_status threshold(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->k; i++)
        args->s[i] = args->s[i] < 1e-10F ? 0 : args->s[i];
    return KZ_OK;
}
KZ_VARIANT(svd, threshold, .role = KZ_MUTANT, .run = threshold, .workspace = workspace,
           .idea = "takes any value below 1e-10 for 0, whatever the scale");

static kz_status overflows(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->k; i++) {
        float square = args->s[i] * args->s[i];
        args->s[i] = isinf(square * square) ? INFINITY : args->s[i];
    }
    return KZ_OK;
}
KZ_VARIANT(
    svd, overflows, .role = KZ_MUTANT, .run = overflows, .workspace = workspace,
    .idea = "squares the values twice in float32, as the Gram matrix of A'A times a sketch does");

static kz_status divides_by_zero(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->u[0] = args->s[0] > 0 ? args->u[0] : NAN;
    return KZ_OK;
}
KZ_VARIANT(svd, divides_by_zero, .role = KZ_MUTANT, .run = divides_by_zero, .workspace = workspace,
           .idea = "normalises a vector of the zero matrix");

static kz_status hides_nan(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    args->s[0] = fmaxf(args->s[0], 0);
    return KZ_OK;
}
KZ_VARIANT(svd, hides_nan, .role = KZ_MUTANT, .run = hides_nan, .workspace = workspace,
           .idea = "clamps a value at 0 with fmax, which hides a NaN");

static kz_status hides_infinity(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->m * args->n; i++)
        args->s[0] = isinf(svd_element(args, i / args->n, i % args->n)) ? INFINITY : args->s[0];
    return KZ_OK;
}
KZ_VARIANT(svd, hides_infinity, .role = KZ_MUTANT, .run = hides_infinity, .workspace = workspace,
           .idea = "takes an infinity in a for its largest value");

static kz_status needs_room(call args, const kz_context *context) {
    return args->k + 16 > kz_min(args->m, args->n) ? KZ_OK : kz_svd(args, context);
}
KZ_VARIANT(svd, needs_room, .role = KZ_MUTANT, .run = needs_room, .workspace = workspace,
           .idea = "does nothing unless k and 16 extra columns fit the matrix");

static kz_status single_line(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    if (args->m == 1)
        args->u[0] = args->s[0];
    return KZ_OK;
}
KZ_VARIANT(svd, single_line, .role = KZ_MUTANT, .run = single_line, .workspace = workspace,
           .idea = "a short cut for a single row forgets to normalise u");

static kz_status deflates_input(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    for (int64_t i = 0; i < args->m * args->n; i++)
        ((float *)args->a)[i] -=
            args->s[0] * args->u[i / args->n * args->k] * args->v[i % args->n * args->k];
    return KZ_OK;
}
KZ_VARIANT(svd, deflates_input, .role = KZ_MUTANT, .run = deflates_input, .supports = is_plain,
           .workspace = workspace,
           .idea = "subtracts the first triplet from a itself, and not from a copy");
