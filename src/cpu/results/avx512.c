/* The kernels of selected inversion for AVX-512. */
#define VECTOR_BYTES 64
#include "cpu/results/instances.h"

const nz_square_kernels *const nz_avx512_squares[] = NZ_BY_TYPE(&kernels);
