/* The entrywise functions of core/dense_ops.h, for host and GPU code alike. They work in double
 * precision, from which a real single-precision result is still correctly rounded. */
#pragma once

#include "core/dense_ops.h"

NZ_ANYWHERE nz_scalar nz_scaled_by(nz_scalar x, double factor)
{
    nz_scalar scaled = {x.re * factor, x.im * factor};
    return scaled;
}

/* A power of two that brings the squared modulus into range. */
NZ_ANYWHERE double nz_range_factor(nz_scalar x)
{
    return nz_normalizer(fabs(x.re) > fabs(x.im) ? fabs(x.re) : fabs(x.im));
}

NZ_ANYWHERE nz_scalar nz_times(nz_scalar x, nz_scalar y)
{
    nz_scalar product = {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
    return product;
}

NZ_ANYWHERE nz_scalar nz_complex_function(nz_function f, nz_scalar x, nz_scalar y)
{
    if (f == NZ_FUNCTION_PRODUCT)
        return nz_times(x, y);
    nz_scalar divisor = f == NZ_FUNCTION_QUOTIENT ? y : x;
    double factor = nz_range_factor(divisor);
    nz_scalar near_one = nz_scaled_by(divisor, factor);
    double square = near_one.re * near_one.re + near_one.im * near_one.im;
    if (f == NZ_FUNCTION_QUOTIENT) {
        near_one.im = -near_one.im;
        return nz_scaled_by(nz_times(x, nz_scaled_by(near_one, 1 / square)), factor);
    }
    nz_scalar modulus = {sqrt(square) * nz_inverse_power(factor), 0};
    if (f == NZ_FUNCTION_ABS)
        return modulus;
    double for_zero = square == 0; /* whose sign is 1; a branch would keep loops scalar */
    near_one.re += for_zero;
    return nz_scaled_by(near_one, 1 / sqrt(square + for_zero));
}

NZ_ANYWHERE double nz_real_function(nz_function f, double x, double y)
{
    switch (f) {
    case NZ_FUNCTION_PRODUCT:
        return x * y;
    case NZ_FUNCTION_QUOTIENT:
        return x / y;
    case NZ_FUNCTION_MINIMUM:
        return -nz_worse(-x, -y);
    case NZ_FUNCTION_MAXIMUM:
        return nz_worse(x, y);
    case NZ_FUNCTION_ABS:
        return fabs(x);
    case NZ_FUNCTION_SIGN:
        return x != x ? x : x < 0 ? -1 : 1;
    default:
        return sqrt(x);
    }
}

NZ_ANYWHERE nz_scalar nz_evaluate(nz_function f, bool is_complex, nz_scalar x, nz_scalar y)
{
    if (is_complex)
        return nz_complex_function(f, x, y);
    x.re = nz_real_function(f, x.re, y.re);
    return x;
}
