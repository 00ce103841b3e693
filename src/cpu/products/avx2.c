#define VECTOR_BYTES 32
#include "cpu/products/instances.h"

nz_product_kernel *const nz_avx2_products[] = NZ_BY_TYPE(multiply_part);
