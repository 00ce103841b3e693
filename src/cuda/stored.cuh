/* The six types in which values are stored, and the four in which kernels compute with them. */
#pragma once

#include "cuda/device.cuh"

extern "C" {
#include "core/half.h"
}

struct float16 {
    uint16_t bits;
};
struct bfloat16 {
    uint16_t bits;
};

template <typename S>
DEVICE S loaded(S value)
{
    return value;
}

DEVICE float loaded(bfloat16 value)
{
    return nz_from_bfloat16(value.bits);
}

DEVICE float loaded(float16 value)
{
#ifdef __CUDA_ARCH__
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
    return wide;
#else
    return nz_from_float16(value.bits);
#endif
}

template <typename S>
using computed_in = decltype(loaded(S{}));

template <typename S>
DEVICE S stored(computed_in<S> value)
{
    return value;
}

template <>
__device__ __forceinline__ float16 stored<float16>(float value)
{
#ifdef __CUDA_ARCH__
    float16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
    return narrow;
#else
    return {nz_to_float16(value)};
#endif
}

template <>
__device__ __forceinline__ bfloat16 stored<bfloat16>(float value)
{
#ifdef __CUDA_ARCH__
    bfloat16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(value));
    return narrow;
#else
    return {nz_to_bfloat16(value)};
#endif
}

template <typename T>
DEVICE T coefficient(nz_scalar value)
{
    return make<T>((real_of<T>)value.re, (real_of<T>)value.im);
}

/* The instance of a function template for any nz_type. */
#define STORED_INSTANCE(function, type)                                                            \
    ((type) == NZ_FLOAT16    ? function<float16>                                                   \
     : (type) == NZ_BFLOAT16 ? function<bfloat16>                                                  \
                             : INSTANCE(function, type))
