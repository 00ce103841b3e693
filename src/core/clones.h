/* A function that is marked NZ_CLONED is compiled for AVX2 too, and the loader chooses. Products
 * are not fused there, so both give the same bits. */
#pragma once

#if defined(__x86_64__)
#define NZ_CLONED __attribute__((target_clones("avx2", "default")))
#else
#define NZ_CLONED
#endif
