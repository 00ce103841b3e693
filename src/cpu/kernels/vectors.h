/* What simd.inc needs before it is instantiated, given VECTOR_BYTES. */
#pragma once

#include "core/processor.h"

#include <stdint.h>
#include <string.h>
#if VECTOR_BYTES > 16
#include <immintrin.h>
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
