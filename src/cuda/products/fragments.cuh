/* Tensor-core products of the types that are summed in single precision. One of floats is three of
 * TF32 numbers (Ootomo and Yokota, 2022). */
#pragma once

#include "cuda/ptx_words.cuh"

/* A lane's N words of a factor, ready for several products. A float is split into two TF32
 * numbers, which gives NaN if it is infinite or within 2^-11 of overflow. */
template <typename X, int N>
struct fragment {
    unsigned high[N], low[N];
};

template <typename X, int N>
DEVICE fragment<X, N> fragment_of(const uint32_t (&words)[N])
{
    fragment<X, N> ready = {};
#pragma unroll
    for (int k = 0; k < N; k++)
        if constexpr (std::is_same_v<X, float>) {
            ready.high[k] = (words[k] + 0x1000) & 0xffffe000;
            ready.low[k] = nz_float_bits(nz_bits_float(words[k]) - nz_bits_float(ready.high[k]));
        } else {
            ready.high[k] = words[k];
        }
    return ready;
}

/* A sum of so few products that their rounding does no harm, if the small parts are kept apart. */
template <typename X>
struct short_sum {
    float large[4], small[4];

    MEMBER void add(const fragment<X, 4> &a, const fragment<X, 2> &b)
    {
        if constexpr (std::is_same_v<X, float>)
            mma_words<X>(small, a.low, b.high);
        mma_words<X>(large, a.high, b.high);
        if constexpr (std::is_same_v<X, float>)
            mma_words<X>(small, a.high, b.low);
    }

    MEMBER float total(int n) const
    {
        return std::is_same_v<X, float> ? large[n] + small[n] : large[n];
    }
};

/* A word of the lower 16-bit halves of two words, or of the upper ones. */
DEVICE uint32_t paired_halves(uint32_t first, uint32_t second, bool upper)
{
#ifdef __CUDA_ARCH__
    return __byte_perm(first, second, upper ? 0x7632 : 0x5410);
#else
    return upper ? first >> 16 | (second & 0xffff0000) : (first & 0xffff) | second << 16;
#endif
}
