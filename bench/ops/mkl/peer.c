/* Sets MKL up. */
#include "../harness.h"

#include <mkl_service.h>

const nz_device peer_device = NZ_CPU;
const nz_allocator peer_allocator = {0};

/* With one OpenMP runtime for both, neither's idle threads spin beside the other's. */
void peer_open(void)
{
    mkl_set_threading_layer(MKL_THREADING_GNU);
}
