/* What simd.inc needs before it is instantiated, given VECTOR_BYTES. */
#pragma once

#include <stdint.h>
#include <string.h>
#if VECTOR_BYTES > 16
#include <immintrin.h>
#endif

/* For functions whose constant arguments size their loops and arrays of registers. */
#if defined(NZ_COMPACT_KERNELS)
#define INLINE static inline
#define UNROLLED_FOR for
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED_FOR _Pragma("GCC unroll 16") for
#endif

#if defined(__x86_64__) && VECTOR_BYTES < 64
#define REGISTERS 16
#else
#define REGISTERS 32
#endif

#define PARTS (1 + IS_COMPLEX)
#define LANES ((int)(VECTOR_BYTES / sizeof(REAL)))

/* The names of types, which differ between instances. */
#define reals FN(reals)
#define ints FN(ints)
#define vec FN(vec)
