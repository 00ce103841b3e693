/* The kernels for SSE2, NEON, and whatever else the compiler makes of 16-byte vectors. */
#define VECTOR_BYTES 16
#include "cpu/kernels/instances.h"

const nz_kernels *const nz_baseline_kernels[] = NZ_BY_TYPE(&kernels);
