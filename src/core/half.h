/* The 16-bit types, as bits. Conversions round to nearest, ties to even, and keep NaN. */
#pragma once

#include "core/csr.h"

#include <string.h>

NZ_ANYWHERE uint32_t nz_float_bits(float x)
{
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

NZ_ANYWHERE float nz_bits_float(uint32_t bits)
{
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

NZ_ANYWHERE float nz_from_bfloat16(uint16_t bits)
{
    return nz_bits_float((uint32_t)bits << 16);
}

NZ_ANYWHERE uint16_t nz_to_bfloat16(float x)
{
    uint32_t bits = nz_float_bits(x);
    return (uint16_t)(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

NZ_ANYWHERE float nz_from_float16(uint16_t bits)
{
    uint32_t size = bits & 0x7fffU, sign = (bits & 0x8000U) << 16;
    uint32_t normal = (size << 13) + ((size >= 0x7c00 ? 224U : 112U) << 23);
    return nz_bits_float(sign | (size < 0x400 ? nz_float_bits((float)size * 0x1p-24F) : normal));
}

NZ_ANYWHERE uint16_t nz_to_float16(float x)
{
    uint32_t size = nz_float_bits(x) & 0x7fffffff, sign = nz_float_bits(x) >> 16 & 0x8000;
    if (size >= 0x47800000)
        return (uint16_t)(sign | (x != x ? 0x7e00 : 0x7c00));
    if (size < 0x38800000) /* subnormal: the last place of 1/2 is 2^-24, so the sum rounds it */
        return (uint16_t)(sign | (nz_float_bits(nz_bits_float(size) + 0.5F) & 0x7ff));
    return (uint16_t)(sign | (size - (112U << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}
