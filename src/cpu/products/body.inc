/* T is the type in which the sparse matrix's values are computed with. The `format` that functions
 * take is a constant: that of the stored reals, which for float may be a 16-bit one. */
#include "cpu/kernels/simd.inc"
#include "cpu/products/storage.inc"

#include "cpu/products/sums.inc"

#include "cpu/products/matrix.inc"
#include "cpu/products/sampled.inc"
#include "cpu/products/vector.inc"

INLINE void FN(multiply_as)(const nz_product_part *part, nz_type format)
{
    const nz_product_job *job = part->job;
    if (job->sampled)
        FN(sample)(part, format);
    else if (nz_is_vector_product(job) && job->a.type == job->b.type)
        FN(multiply_vector)(part, format);
    else
        FN(multiply_matrix)(part, format);
}

static void FN(multiply_part)(const nz_product_part *part)
{
    const nz_type format = _Generic((REAL)0, float : NZ_FLOAT32, default : NZ_FLOAT64);
    const bool is_float = !IS_COMPLEX && format == NZ_FLOAT32;
    if (is_float && part->job->a.type == NZ_FLOAT16)
        FN(multiply_as)(part, NZ_FLOAT16);
    else if (is_float && part->job->a.type == NZ_BFLOAT16)
        FN(multiply_as)(part, NZ_BFLOAT16);
    else
        FN(multiply_as)(part, format);
}
