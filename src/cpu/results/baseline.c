/* The kernels of selected inversion for vectors of 16 bytes. */
#define VECTOR_BYTES 16
#include "cpu/results/instances.h"

const nz_square_kernels *const nz_baseline_squares[] = NZ_BY_TYPE(&kernels);
