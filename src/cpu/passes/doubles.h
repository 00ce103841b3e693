/* Vectors of doubles, given VECTOR_BYTES. The passes compute in them whatever the matrix's type,
 * with a row or a column in each lane, or in cpu/lanes a member of a batch. */
#pragma once

#include "cpu/kernels/vectors.h"

#include <math.h>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double))));
typedef int64_t truths __attribute__((vector_size(VECTOR_BYTES))); /* all bits or none */

enum {
    WIDTH = VECTOR_BYTES / sizeof(double),
    PIECE = 64, /* longer sums go by pieces, so that the error hardly grows with the length */
};

/* BY_LANE is a vector's initializer, from which compilers build it better than lane by lane. */
#if VECTOR_BYTES == 64
#define X86(name) _mm512_##name##_pd
#define BY_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif VECTOR_BYTES == 32
#define X86(name) _mm256_##name##_pd
#define BY_LANE(f) f(0), f(1), f(2), f(3)
#else
#define X86(name) _mm_##name##_pd
#define BY_LANE(f) f(0), f(1)
#endif

/* Shuffles of one vector followed by another, for BY_LANE. */
#define EVEN_LANE(i) (2 * (i))
#define ODD_LANE(i) (2 * (i) + 1)
#define LOW_PAIR(i) ((i) / 2 + (i) % 2 * WIDTH)
#define HIGH_PAIR(i) (LOW_PAIR(i) + WIDTH / 2)

INLINE doubles everywhere(double x)
{
    return x - (doubles){0};
}

INLINE doubles only_where(truths wanted, doubles x)
{
    return (doubles)((truths)x & wanted);
}

INLINE doubles either(truths first, doubles a, doubles b)
{
    return (doubles)(((truths)a & first) | ((truths)b & ~first));
}

INLINE doubles magnitude(doubles x)
{
    return (doubles)((truths)x & INT64_MAX);
}

/* As nz_raise, these two drop an x that is NaN. */
INLINE doubles raised(doubles maximum, doubles x)
{
#if defined(__x86_64__)
    return X86(max)(x, maximum);
#else
    return either(x > maximum, x, maximum);
#endif
}

INLINE doubles lowered(doubles minimum, doubles x)
{
#if defined(__x86_64__)
    return X86(min)(x, minimum);
#else
    return either(x < minimum, x, minimum);
#endif
}

/* A NaN becomes infinity. */
INLINE doubles at_most_infinite(doubles x)
{
    return lowered(everywhere(INFINITY), x);
}

INLINE doubles square_root(doubles x)
{
#if defined(__x86_64__)
    return X86(sqrt)(x);
#else
    return (doubles){sqrt(x[0]), sqrt(x[1])};
#endif
}

/* As nz_inverse_power. */
INLINE doubles inverse_power(doubles power)
{
    return (doubles)(((int64_t)2046 << 52) - (truths)power);
}

/* The power of two at or below x, within the range of nz_power_of_two. */
INLINE doubles power_below(doubles x)
{
    const int64_t exponent_bits = (int64_t)0x7ff << 52;
    x = lowered(everywhere(0x1p1022), raised(everywhere(0x1p-1022), x));
    return (doubles)((truths)x & exponent_bits);
}

/* Zero where it is not wanted, and there nothing is divided by zero. */
INLINE doubles ratio_where(truths wanted, doubles numerator, doubles denominator)
{
    return only_where(wanted, numerator) / either(wanted, denominator, everywhere(1));
}

/* Of a followed by b. */
INLINE doubles even_lanes(doubles a, doubles b)
{
    return __builtin_shufflevector(a, b, BY_LANE(EVEN_LANE));
}

INLINE doubles odd_lanes(doubles a, doubles b)
{
    return __builtin_shufflevector(a, b, BY_LANE(ODD_LANE));
}

/* Lane j of v[i] changes places with lane i of v[j]. */
INLINE void transpose(doubles *v)
{
    UNROLLED_FOR (int step = 1; step < WIDTH; step *= 2) {
        doubles old[WIDTH];
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            old[i] = v[i];
        UNROLLED_FOR (int i = 0; i < WIDTH / 2; i++) {
            v[i] = even_lanes(old[2 * i], old[2 * i + 1]);
            v[WIDTH / 2 + i] = odd_lanes(old[2 * i], old[2 * i + 1]);
        }
    }
}
