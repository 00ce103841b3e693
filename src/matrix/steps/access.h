/* What steps share: scalars of any type, searches and the one atomic operation. */
#pragma once

#include "core/half.h"
#include "matrix/format_ops.h"

/* Inlined into its back end's loop, where the tests of the job's flags cost next to nothing. */
#define NZ_STEP NZ_ANYWHERE __attribute__((always_inline))

NZ_STEP nz_scalar nz_load(const void *data, nz_type type, int64_t k)
{
    nz_scalar x = {0, 0};
    if (type == NZ_FLOAT64)
        x.re = ((const double *)data)[k];
    else if (type == NZ_FLOAT32)
        x.re = ((const float *)data)[k];
    else if (type == NZ_COMPLEX128)
        x.re = ((const double *)data)[2 * k], x.im = ((const double *)data)[2 * k + 1];
    else if (type == NZ_COMPLEX64)
        x.re = ((const float *)data)[2 * k], x.im = ((const float *)data)[2 * k + 1];
    else if (type == NZ_FLOAT16)
        x.re = nz_from_float16(((const uint16_t *)data)[k]);
    else
        x.re = nz_from_bfloat16(((const uint16_t *)data)[k]);
    return x;
}

/* Rounds to odd, so that a second rounding, to 16 bits, is as good as a single one. */
NZ_STEP float nz_narrow_to_odd(double x)
{
    float near = (float)x;
    return near == x || x != x ? near
                               : nz_bits_float((nz_float_bits(near) - (fabsf(near) > fabs(x))) | 1);
}

NZ_STEP void nz_store(void *data, nz_type type, int64_t k, nz_scalar x)
{
    if (type == NZ_FLOAT64)
        ((double *)data)[k] = x.re;
    else if (type == NZ_FLOAT32)
        ((float *)data)[k] = (float)x.re;
    else if (type == NZ_COMPLEX128)
        ((double *)data)[2 * k] = x.re, ((double *)data)[2 * k + 1] = x.im;
    else if (type == NZ_COMPLEX64)
        ((float *)data)[2 * k] = (float)x.re, ((float *)data)[2 * k + 1] = (float)x.im;
    else if (type == NZ_FLOAT16)
        ((uint16_t *)data)[k] = nz_to_float16(nz_narrow_to_odd(x.re));
    else
        ((uint16_t *)data)[k] = nz_to_bfloat16(nz_narrow_to_odd(x.re));
}

/* to[k] = from[p] */
NZ_STEP void nz_move(void *to, int64_t k, const void *from, int64_t p, nz_type type)
{
    if (type == NZ_FLOAT64)
        ((double *)to)[k] = ((const double *)from)[p];
    else if (type == NZ_FLOAT32)
        ((float *)to)[k] = ((const float *)from)[p];
    else if (type == NZ_COMPLEX128)
        nz_store(to, NZ_COMPLEX128, k, nz_load(from, NZ_COMPLEX128, p));
    else if (type == NZ_COMPLEX64)
        nz_store(to, NZ_COMPLEX64, k, nz_load(from, NZ_COMPLEX64, p));
    else
        ((uint16_t *)to)[k] = ((const uint16_t *)from)[p];
}

NZ_STEP int64_t nz_place(const nz_dense *view, int64_t i, int64_t j, int64_t member)
{
    return i * view->row_stride + j * view->col_stride + member * view->batch_stride;
}

/* Divides *k by `period`, and returns the remainder. Usually one of them is the answer. */
NZ_STEP int64_t nz_peel(int64_t *k, int64_t period)
{
    int64_t whole = *k;
    *k = whole < period ? 0 : period == 1 ? whole : whole / period;
    return whole - *k * period;
}

/* The last of the `count` rows that starts at or before p, given that row `low` does. */
NZ_STEP int32_t nz_search_row(const int64_t *start, int32_t count, int32_t low, int64_t p)
{
    for (int32_t high = count; high - low > 1;) {
        int32_t middle = low + ((high - low) >> 1);
        if (start[middle] <= p)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The same by galloping, for a row that is probably near `low`. */
NZ_STEP int32_t nz_advance_row(const int64_t *start, int32_t count, int32_t low, int64_t p)
{
    int64_t step = 1;
    for (; low + step < count && start[low + step] <= p; step *= 2)
        low += (int32_t)step;
    return nz_search_row(start, low + step < count ? (int32_t)(low + step) : count, low, p);
}

/* Raises *target to `value`, from any thread. */
NZ_STEP void nz_raise_shared(int64_t *target, int64_t value)
{
#ifdef __CUDA_ARCH__
    if (value > *(volatile int64_t *)target)
        atomicMax((long long *)target, (long long)value);
#else
    int64_t seen = __atomic_load_n(target, __ATOMIC_RELAXED);
    while (value > seen && !__atomic_compare_exchange_n(target, &seen, value, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
#endif
}

NZ_STEP void nz_write_index(void *array, bool wide, int64_t k, int64_t value)
{
    if (wide)
        ((int64_t *)array)[k] = value;
    else
        ((int32_t *)array)[k] = (int32_t)value;
}
