/* The instruction sets that kernels are compiled for, and the choice among them at run time. */
#pragma once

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
