/* The kernels for AVX-512, which the build turns on for this file. */
#define VECTOR_BYTES 64
#include "cpu/kernels/instances.h"

const nz_kernels *const nz_avx512_kernels[] = NZ_BY_TYPE(&kernels);
