/* Entries of factors and solutions decay with distance, and arithmetic on subnormal numbers can be
 * a hundred times slower. So each thread flushes such results to zero while it is in the engine. It
 * also rounds to nearest and does not trap, whatever the caller chose, until it leaves. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline uint64_t nz_swap_float_mode(uint64_t mode)
{
    uint64_t old = _mm_getcsr();
    _mm_setcsr((unsigned)mode);
    return old;
}
enum { NZ_ENGINE_FLOAT_MODE = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_EXCEPT_INEXACT };

#elif defined(__aarch64__)
static inline uint64_t nz_swap_float_mode(uint64_t mode)
{
    uint64_t old;
    __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, %1" : "=&r"(old) : "r"(mode) : "memory");
    return old;
}
enum { NZ_ENGINE_FLOAT_MODE = 1 << 24 };

#else
static inline uint64_t nz_swap_float_mode(uint64_t mode)
{
    return mode;
}
enum { NZ_ENGINE_FLOAT_MODE };
#endif
