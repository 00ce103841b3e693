/* The kernels for SSE2, NEON, and whatever else the compiler makes of 16-byte vectors. */
#define VECTOR_BYTES 16
#if defined(__x86_64__)
#define REGISTERS 16
#else
#define REGISTERS 32
#endif
#include "cpu/kernels/instances.h"

const nz_kernels *const nz_baseline_kernels[] = NZ_BY_TYPE(&kernels);
