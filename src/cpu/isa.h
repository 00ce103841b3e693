/* The instruction sets that kernels are compiled for, and the choice among them at run time. */
#pragma once

#include <stdbool.h>

typedef enum nz_isa { NZ_ISA_BASELINE, NZ_ISA_AVX2, NZ_ISA_AVX512 } nz_isa;

static inline nz_isa nz_widest_isa(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        return NZ_ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return NZ_ISA_AVX2;
#endif
    return NZ_ISA_BASELINE;
}

/* On Intel's servers a core reads the shared cache hardly faster than memory. */
static inline bool nz_shared_cache_is_slow(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("intel") && nz_widest_isa() == NZ_ISA_AVX512;
#else
    return false;
#endif
}

/* Chooses among nz_baseline_<name>, nz_avx2_<name> and nz_avx512_<name>. The last two exist on
 * x86-64 alone. */
#if defined(__x86_64__)
#define NZ_FOR_ISA(isa, name)                                                                      \
    ((isa) == NZ_ISA_AVX512 ? nz_avx512_##name                                                     \
     : (isa) == NZ_ISA_AVX2 ? nz_avx2_##name                                                       \
                            : nz_baseline_##name)
#else
#define NZ_FOR_ISA(isa, name) ((void)(isa), nz_baseline_##name)
#endif
