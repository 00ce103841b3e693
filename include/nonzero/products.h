/* Products of sparse and dense matrices.
 *
 * The operands share one type, which may be a 16-bit one, and have any format or strides. The
 * output may be a batch, for which each input has as many members or one. Inputs may overlap the
 * output, and with beta = 0 it is not read. Work on GPU memory is only queued. A call repeats its
 * result bit for bit. */
#pragma once

#include "sparse.h"

/* NULL options mean all zeros. */
typedef struct nz_product_options {
    nz_op op_a, op_b;
    bool swap; /* the product is op(B) op(A) */

    /* Use a plan, which pays when a pattern serves more than a few dozen products. The first such
     * call makes the plan, and the pattern keeps it for any values. Repeats of that call allocate
     * nothing, never wait, and can be captured in a CUDA graph. A plan may change the order of
     * summation, for the calls that ask for it only. */
    bool plan;
    int64_t reserved[8];
} nz_product_options;

/* C = alpha op(A) op(B) + beta C, where B and C may be vectors. They may also be complex while A is
 * real, in the same precision. */
NZ_API nz_status nz_multiply(nz_context *ctx, const nz_product_options *options, nz_scalar alpha,
                             const nz_sparse *a, nz_dense b, nz_scalar beta, nz_dense c);

/* nz_multiply for a matrix that serves one product, given as to nz_sparse_create. Its arrays are
 * checked and only borrowed, and the work is complete on return. On the CPU, a narrow product with
 * CSR, CSC or COO from base 0 sorts nothing, so it may round otherwise than nz_multiply. */
NZ_API nz_status nz_multiply_once(nz_context *ctx, const nz_product_options *options,
                                  nz_scalar alpha, const nz_indices *a, nz_dense values, nz_dense b,
                                  nz_scalar beta, nz_dense c);

/* C = alpha op(A) op(B) + beta C for dense A and B, on the stored entries of a sparse C alone. A C
 * that borrows its values is written in the caller's array. Of duplicate entries the first gets the
 * value, and the others zero. A C that stores one triangle gets that triangle of the result, and
 * the other follows by its symmetry. */
NZ_API nz_status nz_multiply_sampled(nz_context *ctx, const nz_product_options *options,
                                     nz_scalar alpha, nz_dense a, nz_dense b, nz_scalar beta,
                                     nz_sparse *c);
