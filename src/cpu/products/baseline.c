#define VECTOR_BYTES 16
#include "cpu/products/instances.h"

nz_product_kernel *const nz_baseline_products[] = NZ_BY_TYPE(multiply_part);
