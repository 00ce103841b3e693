/* The kernels of selected inversion for AVX2. */
#define VECTOR_BYTES 32
#include "cpu/results/instances.h"

const nz_square_kernels *const nz_avx2_squares[] = NZ_BY_TYPE(&kernels);
