/* Compiles a hot loop of the SVD's reference for AVX2 as well, and picks at load time. */
#ifndef KZOO_SVD_SIMD_H
#define KZOO_SVD_SIMD_H

#if defined(__x86_64__) && !defined(__clang__)
#define SVD_WIDE_SIMD __attribute__((target_clones("avx2", "default")))
#else
#define SVD_WIDE_SIMD
#endif

#endif
