/* The few operations that need PTX. The tests' host shim has its own file of this name. */
#pragma once

#include "cuda/scalar.cuh"

#include <stdint.h>

DEVICE void *dynamic_shared_memory()
{
    extern __shared__ __align__(16) char memory[];
    return memory;
}

/* Spins until *counter >= least, and returns it. What was written before the counter rose is then
 * visible to this thread. */
DEVICE int wait_for(const int *counter, int least)
{
    int value;
    do
        asm volatile("ld.relaxed.gpu.global.s32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    while (value < least);
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
    asm volatile("fence.acquire.gpu;" : : : "memory");
#else
    __threadfence();
#endif
    return value;
}

/* Marks the turn of a loop that waits for another block. */
DEVICE void keep_waiting()
{
}

/* Publishes this thread's writes, and those that a barrier ordered before them. */
DEVICE void raise_counter(int *counter, int by)
{
    asm volatile("red.release.gpu.global.add.s32 [%0], %1;" : : "l"(counter), "r"(by) : "memory");
}

/* Atomic accesses that order nothing else. */
DEVICE double load_relaxed(const double *from)
{
    double value;
    asm volatile("ld.relaxed.gpu.global.f64 %0, [%1];" : "=d"(value) : "l"(from));
    return value;
}

DEVICE float load_relaxed(const float *from)
{
    float value;
    asm volatile("ld.relaxed.gpu.global.f32 %0, [%1];" : "=f"(value) : "l"(from));
    return value;
}

DEVICE void store_relaxed(double *to, double value)
{
    asm volatile("st.relaxed.gpu.global.f64 [%0], %1;" : : "l"(to), "d"(value));
}

DEVICE void store_relaxed(float *to, float value)
{
    asm volatile("st.relaxed.gpu.global.f32 [%0], %1;" : : "l"(to), "f"(value));
}

DEVICE int load_relaxed(const int *from)
{
    return __float_as_int(load_relaxed((const float *)from));
}

DEVICE void store_relaxed(int *to, int value)
{
    store_relaxed((float *)to, __int_as_float(value));
}

/* The same between the warps of a block, in shared memory. The store is an exchange, 3% slower in a
 * triangular solve, because racecheck takes any plainer one for a hazard. */
template <typename R>
DEVICE R load_shared_relaxed(const R *from)
{
    return *(const volatile R *)from;
}

DEVICE void store_shared_relaxed(int *to, int value)
{
    atomicExch_block(to, value);
}

DEVICE void store_shared_relaxed(float *to, float value)
{
    atomicExch_block(to, value);
}

DEVICE void store_shared_relaxed(double *to, double value)
{
    atomicExch_block((unsigned long long *)to, __double_as_longlong(value));
}

/* Marks the turn of a loop in which a whole warp waits for another warp of its block. */
DEVICE void yield_warp(unsigned nanoseconds)
{
    if (nanoseconds)
        __nanosleep(nanoseconds);
}

/* 1 / a to about one unit in the last place, without branches; a must not be subnormal. */
DEVICE double quick_reciprocal(double a)
{
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(a));
    double error = fma(-a, guess, 1.0);
    return fma(guess, fma(error, error, error), guess);
}

DEVICE float quick_reciprocal(float a)
{
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(a));
    return inverse;
}

DEVICE void prefetch_line(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(global));
}

/* In a kernel that starts early, this comes before all use of memory that others may write. */
DEVICE void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

/* A load that leaves the first cache to data that is used again. */
template <typename T>
DEVICE T load_once(const T *from)
{
    T value;
    if constexpr (sizeof(T) == 2)
        asm volatile("ld.global.L1::no_allocate.b16 %0, [%1];"
                     : "=h"(*(uint16_t *)&value)
                     : "l"(from));
    else if constexpr (sizeof(T) == 4)
        asm volatile("ld.global.L1::no_allocate.b32 %0, [%1];"
                     : "=r"(*(uint32_t *)&value)
                     : "l"(from));
    else if constexpr (sizeof(T) == 8)
        asm volatile("ld.global.L1::no_allocate.b64 %0, [%1];"
                     : "=l"(*(uint64_t *)&value)
                     : "l"(from));
    else
        value = *from;
    return value;
}

/* Writes 16 bytes that the caches should give up first. */
DEVICE void store_streaming(void *to, const uint32_t words[4])
{
    __stcs((uint4 *)to, make_uint4(words[0], words[1], words[2], words[3]));
}

/* Starts to copy BYTES from global to shared memory, or to write zeros if not `wanted`. */
template <int BYTES>
DEVICE void copy_async(void *to, const void *from, bool wanted)
{
    unsigned shared = (unsigned)__cvta_generic_to_shared(to), size = wanted ? BYTES : 0;
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :
                     : "r"(shared), "l"(from), "r"(size)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                     :
                     : "r"(shared), "l"(from), "r"(size), "n"(BYTES)
                     : "memory");
}

DEVICE void close_copy_group()
{
    asm volatile("cp.async.commit_group;" : : : "memory");
}

/* Waits for all of this thread's groups of copies but the newest PENDING. */
template <int PENDING>
DEVICE void wait_for_copies()
{
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

/* A warp adds a 16x8 by 8x8 product to a 16x8 matrix on the tensor cores. With g = lane / 4 and
 * t = lane % 4, a lane holds
 *   a = A(g, t), A(g + 8, t), A(g, t + 4), A(g + 8, t + 4);   b = B(t, g), B(t + 4, g);
 *   c = C(g, 2t), C(g, 2t + 1), C(g + 8, 2t), C(g + 8, 2t + 1). */
DEVICE void mma(double c[4], const double a[4], const double b[2])
{
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, "
                 "%7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
#pragma unroll
    for (int i = 0; i < 4; i++)
        asm volatile(
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
            : "d"(a[i]), "d"(b[i / 2]));
#endif
}

DEVICE void mma_tf32(float c[4], const unsigned a[4], const unsigned b[2])
{
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, "
                 "%6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/* Two TF32 numbers whose sum is x. The tensor cores ignore the 13 low bits, so adding half of what
 * those can hold rounds. */
DEVICE void split_tf32(float x, unsigned *high, unsigned *low)
{
    *high = (__float_as_uint(x) + 0x1000) & 0xffffe000;
    *low = __float_as_uint(x - __uint_as_float(*high)) + 0x1000;
}

/* Single precision from three TF32 products. The long sum is kept outside the tensor cores, which
 * would round it towards zero (Ootomo and Yokota, 2022). */
DEVICE void mma(float c[4], const float a[4], const float b[2])
{
    unsigned a_high[4], a_low[4], b_high[2], b_low[2];
    float product[4] = {};
#pragma unroll
    for (int i = 0; i < 4; i++)
        split_tf32(a[i], &a_high[i], &a_low[i]);
#pragma unroll
    for (int i = 0; i < 2; i++)
        split_tf32(b[i], &b_high[i], &b_low[i]);
    mma_tf32(product, a_low, b_high);
    mma_tf32(product, a_high, b_low);
    mma_tf32(product, a_high, b_high);
#pragma unroll
    for (int i = 0; i < 4; i++)
        c[i] += product[i];
}
