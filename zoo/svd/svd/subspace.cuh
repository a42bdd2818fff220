/* Subspace iteration, for the variants that differ only in how they multiply by A.
 *
 * With B the tall one of A and A', and P random:
 *
 *     Y = B P
 *     each round:   P = orthonormalise(B'Y),  Y = B P
 *     Q = orthonormalise(Y),  and the SVD of B'Q
 *
 * A round orthonormalises once, and on the short side. That is enough because Cholesky QR works
 * through the columns in order: column j tends to singular vector j, so a small value has a column
 * of its own, and is rounded relative to its own size. P carries a gain of about 1 / |A|, which
 * keeps B'B P from overflowing or vanishing. */
#ifndef KZOO_SVD_SUBSPACE_CUH
#define KZOO_SVD_SUBSPACE_CUH

#include "libraries.cuh"
#include "panel.cuh"

namespace svd {

/* to = A from, or A' from. */
struct Product {
    const kz_svd_args *args;
    bool transposed;
    Panel from, to;
    bool last; /* no later round will mend its rounding errors */
};

inline kz_status multiply_with_cublas(Product p, cublasMath_t mode, const kz_context *context) {
    /* cuBLAS may add a sum's terms one by one, and past this many, float32 can miss its 1e-5. */
    constexpr int64_t LONGEST_SUM = 4096;
    const float one = 1, zero = 0;
    int64_t terms = p.from.rows, n = p.args->n;
    int64_t piece = p.last && mode == CUBLAS_DEFAULT_MATH ? LONGEST_SUM : terms;
    /* cuBLAS is column-major, and so sees to' = from' A', or from' A. */
    return with_math_mode(context, mode, [&] {
        for (int64_t first = 0; first < terms; first += piece)
            KZ_TRY(SVD_CUBLAS(cublasSgemm, cublas(context), CUBLAS_OP_N,
                              p.transposed ? CUBLAS_OP_T : CUBLAS_OP_N, p.to.pitch, int(p.to.rows),
                              int(kz_min(piece, terms - first)), &one,
                              &p.from.data[first * p.from.pitch], p.from.pitch,
                              &p.args->a[p.transposed ? first * n : first], int(n),
                              first > 0 ? &one : &zero, p.to.data, p.to.pitch));
        return KZ_OK;
    });
}

struct Subspace {
    Panel tall, stubby;
    Scratch scratch;
};

inline Subspace take_subspace(svd_arena *arena, const kz_svd_args *args,
                              const kz_context *context) {
    int count = int(svd_vector_count(args));
    return {take_panel(arena, kz_max(args->m, args->n), count),
            take_panel(arena, kz_min(args->m, args->n), count),
            take_scratch(arena, count, context)};
}

inline int64_t subspace_workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    take_subspace(&arena, args, context);
    return arena.used;
}

template <cublasMath_t MODE>
kz_status iterate_subspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Subspace s = take_subspace(&arena, args, context);
    auto multiply = [&](Product product) { return multiply_with_cublas(product, MODE, context); };
    bool wide = args->m < args->n;
    Product forward = {args, wide, s.stubby, s.tall}, back = {args, !wide, s.tall, s.stubby};
    int64_t rounds = svd_rounds(args, SVD_ROUNDS);
    forward.last = rounds == 0;
    KZ_TRY(randomise(s.stubby, context));
    KZ_TRY(multiply(forward));
    if (rounds > 0)
        KZ_TRY(rescale(s.tall, s.scratch, context));
    for (int64_t round = 0; round < rounds; round++) {
        KZ_TRY(multiply(back));
        /* From the second round on, the factor reflects the spectrum and not the random start. */
        KZ_TRY(round > 0 && round % 2 == 0
                   ? orthonormalise_if_steep(s.stubby, s.scratch, context)
                   : orthonormalise(s.stubby, s.scratch.gain, s.scratch, context));
        forward.last = round + 1 == rounds;
        KZ_TRY(multiply(forward));
    }
    KZ_TRY(orthonormalise(s.tall, nullptr, s.scratch, context));
    back.last = true;
    KZ_TRY(multiply(back));
    Triplets triplets = {wide ? args->v : args->u, args->s, wide ? args->u : args->v, int(args->k)};
    return extract_triplets(s.tall, s.stubby, triplets, s.scratch, context);
}

} // namespace svd

#endif
