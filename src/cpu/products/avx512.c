#define VECTOR_BYTES 64
#include "cpu/products/instances.h"

nz_product_kernel *const nz_avx512_products[] = NZ_BY_TYPE(multiply_part);
