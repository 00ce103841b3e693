/* All kernels for one scalar type. Each file uses only those before it. */
#include "cpu/kernels/simd.inc"

#include "cpu/kernels/view.inc"

#include "cpu/kernels/product.inc"

#include "cpu/kernels/plain_product.inc"

#include "cpu/kernels/assemble.inc"

#include "cpu/kernels/pivot.inc"

#include "cpu/kernels/bundle.inc"

#include "cpu/kernels/factor.inc"

#include "cpu/kernels/strip_products.inc"

/* Solves are instantiated again for one column, for two, and for any number (0). */
#define WIDTH 1
#define WN(name) FN(name##_one)
#include "cpu/kernels/sweeps.inc"

#define WIDTH 2
#define WN(name) FN(name##_two)
#include "cpu/kernels/sweeps.inc"

#define WIDTH 0
#define WN(name) FN(name##_many)
#include "cpu/kernels/sweeps.inc"

static void FN(gather)(void *to, const void *from, const int64_t *source, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((T *)to)[i] = ((const T *)from)[source[i]];
}

static const nz_kernels FN(kernels) = {
    .lanes = LANES,
    .factor = FN(factor_step),
    .product = FN(subtract_product),
    .gather = FN(gather),
    .sweeps = {&FN(sweeps_one), &FN(sweeps_two), &FN(sweeps_many)},
};
