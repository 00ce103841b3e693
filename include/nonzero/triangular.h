/* Solves with one triangle of a sparse matrix. */
#pragma once

#include "sparse.h"

typedef struct nz_triangular_options {
    nz_triangle triangle; /* of A itself, NZ_LOWER or NZ_UPPER; the other one is ignored */
    nz_op op;
    bool unit_diagonal; /* the diagonal counts as ones, whatever is stored */

    /* Host memory, optional. Receives, for each of A's value sets, the first row whose pivot is
     * zero or not stored, or -1. */
    int64_t *singular_row;

    /* `singular_row` lies on the context's device and is the only report: the call neither waits
     * nor returns NZ_ERR_SINGULAR. It can then be captured in a CUDA graph, as a call with a unit
     * diagonal always can. */
    bool asynchronous;
    int64_t reserved[8];
} nz_triangular_options;

/* Solves op(T) X = alpha B, where T is a triangle of the square matrix A, in any format.
 *
 * B and X have A's type, any number of columns and any strides, and may overlap. X may be a batch,
 * for which A and B have as many members or one. The first call analyzes the pattern, which keeps
 * the analysis; later ones allocate nothing. Results repeat bit for bit.
 *
 * A zero or missing pivot gives NZ_ERR_SINGULAR and leaves that member of X untouched; the other
 * members are solved. */
NZ_API nz_status nz_triangular_solve(nz_context *ctx, const nz_triangular_options *options,
                                     nz_scalar alpha, const nz_sparse *a, nz_dense b, nz_dense x);
