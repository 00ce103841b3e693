/* Facts about the scalar types, for code that is not instantiated per type. */
#pragma once

#include <float.h>
#include <nonzero/types.h>

/* The types that arithmetic is done in come first, and the 16-bit ones after them. */
enum { NZ_TYPE_COUNT = 4, NZ_STORED_TYPE_COUNT = 6 };

static inline bool nz_is_half(nz_type type)
{
    return type == NZ_FLOAT16 || type == NZ_BFLOAT16;
}

static inline bool nz_is_complex(nz_type type)
{
    return type == NZ_COMPLEX128 || type == NZ_COMPLEX64;
}

static inline bool nz_is_single(nz_type type)
{
    return type == NZ_FLOAT32 || type == NZ_COMPLEX64;
}

static inline nz_type nz_make_type(bool is_complex, bool is_single)
{
    if (is_complex)
        return is_single ? NZ_COMPLEX64 : NZ_COMPLEX128;
    return is_single ? NZ_FLOAT32 : NZ_FLOAT64;
}

static inline double nz_epsilon(nz_type type)
{
    return nz_is_single(type) ? FLT_EPSILON : DBL_EPSILON;
}

const char *nz_type_name(nz_type type);

/* Initializes an array, indexed by nz_type, of the instances that core/each_type.h made. */
#define NZ_BY_TYPE(name)                                                                           \
    {                                                                                              \
        name##_d, name##_s, name##_z, name##_c                                                     \
    }

#define NZ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NZ_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline int64_t nz_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

static inline int64_t nz_round_up(int64_t a, int64_t multiple)
{
    return nz_ceil_div(a, multiple) * multiple;
}
