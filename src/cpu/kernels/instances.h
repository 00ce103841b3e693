/* Instantiates the kernels for all types, given VECTOR_BYTES and the number of REGISTERS. */
#pragma once

#include "cpu/engine/float_mode.h"
#include "cpu/engine/kernels.h"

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

#define PARTS (1 + IS_COMPLEX)
#define LANES ((int)(VECTOR_BYTES / sizeof(REAL)))

/* The names of types, which differ between instances. */
#define reals FN(reals)
#define ints FN(ints)
#define vec FN(vec)
#define operands FN(operands)
#define front_view FN(front_view)
#define block_view FN(block_view)
#define row_map FN(row_map)
#define two_by_two FN(two_by_two)
#define magnitudes FN(magnitudes)
#define sweep_view FN(sweep_view)

#define NZ_BODY "cpu/kernels/body.inc"
#include "core/each_type.h"
