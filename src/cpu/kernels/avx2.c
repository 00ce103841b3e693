/* The kernels for AVX2 with FMA, which the build turns on for this file. */
#define VECTOR_BYTES 32
#include "cpu/kernels/instances.h"

const nz_kernels *const nz_avx2_kernels[] = NZ_BY_TYPE(&kernels);
