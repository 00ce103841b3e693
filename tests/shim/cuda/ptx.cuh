/* src/cuda/ptx.cuh for the host. */
#pragma once

#include "cuda/scalar.cuh"

DEVICE void *dynamic_shared_memory()
{
    return shim_shared_memory();
}

/* Blocks run one at a time, so to wait is to hang: the tasks are not in topological order. */
DEVICE void keep_waiting()
{
    shim_abort("a task waits for one that comes after it");
}

/* The other warps run until they yield too. No barrier may follow in the kernel. */
DEVICE void yield_warp(unsigned)
{
    __syncthreads();
}

DEVICE int wait_for(const int *counter, int least)
{
    if (*counter < least)
        keep_waiting();
    return *counter;
}

template <typename R>
DEVICE R load_relaxed(const R *from)
{
    return *from;
}

template <typename R>
DEVICE void store_relaxed(R *to, R value)
{
    *to = value;
}

DEVICE void raise_counter(int *counter, int by)
{
    *counter += by;
}

template <typename R>
DEVICE R quick_reciprocal(R a)
{
    return 1 / a;
}

DEVICE void prefetch_line(const void *)
{
}

DEVICE void await_earlier_kernels()
{
}

template <typename T>
DEVICE T load_once(const T *from)
{
    return *from;
}

DEVICE void store_streaming(void *to, const uint32_t words[4])
{
    if ((uintptr_t)to % 16 != 0)
        shim_abort("a streaming store is not aligned");
    memcpy(to, words, 16);
}

template <int BYTES>
DEVICE void copy_async(void *to, const void *from, bool wanted)
{
    if (((uintptr_t)to | (uintptr_t)from) % BYTES != 0)
        shim_abort("an asynchronous copy is not aligned");
    if (wanted)
        memcpy(to, from, BYTES);
    else
        memset(to, 0, BYTES);
}

DEVICE void close_copy_group()
{
}

template <int PENDING>
DEVICE void wait_for_copies()
{
}

template <typename R>
static void mma(R c[4], const R a[4], const R b[2])
{
    R own[6] = {a[0], a[1], a[2], a[3], b[0], b[1]};
    const shim_slot *lanes = shim_share(own, sizeof own);
    unsigned g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    for (unsigned i = 0; i < 4; i++)
        for (unsigned k = 0; k < 8; k++)
            c[i] += ((const R *)lanes[4 * g + k % 4])[i / 2 + k / 4 * 2] *
                    ((const R *)lanes[4 * (2 * t + i % 2) + k % 4])[4 + k / 4];
}

template <typename R>
DEVICE R load_shared_relaxed(const R *from)
{
    return *(const volatile R *)from;
}

template <typename R>
DEVICE void store_shared_relaxed(R *to, R value)
{
    *to = value;
}
