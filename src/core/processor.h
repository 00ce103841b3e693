/* What host kernels assume of the processor, and ask of the compiler. */
#pragma once

enum { NZ_CACHE_LINE = 64 }; /* bytes */

/* For functions whose constant arguments size their loops and arrays of registers. */
#if defined(NZ_COMPACT_KERNELS)
#define INLINE static inline
#define UNROLLED_FOR for
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif

/* A function that is marked NZ_CLONED is compiled for AVX2 too, with what is inlined into it, and
 * the loader chooses. Products are not fused there, so both give the same bits. */
#if defined(__x86_64__)
#define NZ_CLONED __attribute__((target_clones("avx2", "default")))
#else
#define NZ_CLONED
#endif
