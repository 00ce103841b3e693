/* Products and sums of sparse matrices.
 *
 * The operands share one type, which may be a 16-bit one, and have any format. The result owns its
 * values, which lie on the context's device in the order of sorted CSR. If the operands' blocks fit
 * together, it is BSR with row-major blocks instead. Its pattern holds every entry that the
 * operands' patterns reach, whatever the values and coefficients are. With beta = 0 the values of
 * the second term are not read. Results repeat bit for bit.
 *
 * Batches of value sets give a batch on one pattern; an operand with one set serves every member.
 * If one operand has a pattern for each member, all must. Work on a GPU is only queued. */
#pragma once

#include "sparse.h"

/* Makes C = alpha op(A) op(B) + beta D. D may be NULL.
 *
 * Work space does not grow with the number of multiplications, and shrinks to suit the context's
 * memory limit. */
NZ_API nz_status nz_sparse_multiply(nz_context *ctx, nz_scalar alpha, nz_op op_a,
                                    const nz_sparse *a, nz_op op_b, const nz_sparse *b,
                                    nz_scalar beta, const nz_sparse *d, nz_sparse **c);

/* Counts the entries that nz_sparse_multiply would make, without room for them. */
NZ_API nz_status nz_sparse_multiply_count(nz_context *ctx, nz_op op_a, const nz_sparse *a,
                                          nz_op op_b, const nz_sparse *b, const nz_sparse *d,
                                          int64_t *nnz);

/* Makes C = alpha A + beta B. */
NZ_API nz_status nz_sparse_add(nz_context *ctx, nz_scalar alpha, const nz_sparse *a, nz_scalar beta,
                               const nz_sparse *b, nz_sparse **c);

/* The same product and sum, into the values of an existing C, which may be an operand. Returns
 * NZ_ERR_PATTERN if the result does not have exactly C's pattern.
 *
 * The pattern of a result remembers the symbolic phase. Given the operands' nz_patterns again, only
 * the arithmetic is done: after the first such call nothing is allocated or waited for, so the call
 * can be captured in a CUDA graph. */
NZ_API nz_status nz_sparse_multiply_into(nz_context *ctx, nz_scalar alpha, nz_op op_a,
                                         const nz_sparse *a, nz_op op_b, const nz_sparse *b,
                                         nz_scalar beta, const nz_sparse *d, nz_sparse *c);
NZ_API nz_status nz_sparse_add_into(nz_context *ctx, nz_scalar alpha, const nz_sparse *a,
                                    nz_scalar beta, const nz_sparse *b, nz_sparse *c);
