/* Singular values from LAPACK. It is loaded when first needed, so that nothing else pays for its
 * start or depends on its presence, and called by its Fortran names, which every build has. */
#include "svd_reference.h"

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each ends with the lengths of its character arguments. */
typedef struct {
    void (*dgesvd)(const char *jobu, const char *jobvt, const int *m, const int *n, double *a,
                   const int *lda, double *s, double *u, const int *ldu, double *vt,
                   const int *ldvt, double *work, const int *lwork, int *info, size_t, size_t);
    void (*dsyrk)(const char *uplo, const char *trans, const int *n, const int *k,
                  const double *alpha, const double *a, const int *lda, const double *beta,
                  double *c, const int *ldc, size_t, size_t);
    void (*dsyev)(const char *jobz, const char *uplo, const int *n, double *a, const int *lda,
                  double *w, double *work, const int *lwork, int *info, size_t, size_t);
    int (*stop_threads)(void); /* OpenBLAS only; they start again on demand */
} lapack;

static bool load(lapack *functions) {
    void *file = dlopen("libopenblas.so.0", RTLD_LAZY);
    if (!file)
        file = dlopen("liblapack.so.3", RTLD_LAZY);
    if (!file)
        return false;
    *(void **)&functions->dgesvd = dlsym(file, "dgesvd_");
    *(void **)&functions->dsyrk = dlsym(file, "dsyrk_");
    *(void **)&functions->dsyev = dlsym(file, "dsyev_");
    *(void **)&functions->stop_threads = dlsym(file, "blas_thread_shutdown_");
    return functions->dgesvd && functions->dsyrk && functions->dsyev;
}

/* Past this rank the values come from the Gram matrix, in a fraction of the time. That blurs them
 * by 1e-8 of the largest, a thousandth of the tightest tolerance. */
enum { LARGEST_DIRECT = 512 };

/* Enough for LAPACK's blocked algorithms, which want a few panels of the short side. */
enum { WORK_COLUMNS = 256 };

/* `b` is column-major [rank, length], and `gram` is NULL for the direct method. */
static int decompose(const lapack *functions, double *b, int rank, int length, double *gram,
                     double *work, int work_size, double *sigma) {
    const double one = 1, zero = 0;
    int info = 0;
    if (!gram) {
        functions->dgesvd("N", "N", &rank, &length, b, &rank, sigma, NULL, &rank, NULL, &rank, work,
                          &work_size, &info, 1, 1);
        return info;
    }
    functions->dsyrk("L", "N", &rank, &length, &one, b, &rank, &zero, gram, &rank, 1, 1);
    functions->dsyev("N", "L", &rank, gram, &rank, work, work + rank, &work_size, &info, 1, 1);
    for (int i = 0; i < rank; i++)
        sigma[i] = sqrt(fmax(work[rank - 1 - i], 0));
    return info;
}

kz_svd_outcome kz_svd_reference_values(const float *a, int64_t m, int64_t n, double *sigma) {
    lapack functions;
    if (!load(&functions))
        return KZ_SVD_NO_LAPACK;
    int64_t rank = m < n ? m : n, length = m < n ? n : m, work_size = WORK_COLUMNS * rank;
    bool direct = rank <= LARGEST_DIRECT && length <= INT32_MAX - work_size;
    if (direct)
        work_size += length;
    double *b = malloc(sizeof *b * (size_t)(m * n + rank + work_size + (direct ? 0 : rank * rank)));
    int info = 0;
    if (b) {
        double *work = b + m * n, *gram = direct ? NULL : work + rank + work_size;
        for (int64_t i = 0; i < m; i++)
            for (int64_t j = 0; j < n; j++)
                b[m < n ? j * m + i : i * n + j] = a[i * n + j];
        info = decompose(&functions, b, (int)rank, (int)length, gram, work, (int)work_size, sigma);
    }
    /* Idle, OpenBLAS's threads would spin on the cores that the next timing needs. */
    if (functions.stop_threads)
        functions.stop_threads();
    kz_svd_outcome outcome = !b ? KZ_SVD_NO_MEMORY : info ? KZ_SVD_NO_CONVERGENCE : KZ_SVD_FOUND;
    free(b);
    return outcome;
}
