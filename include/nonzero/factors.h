/* What a factorization gives besides solves: the determinant, entries of the inverse, and the
 * triangular factors themselves. A is the matrix that was last factored, with its shift.
 *
 * None of these can be refined as a solve is, so the factor is first tested against A. One that has
 * perturbed pivots, mixed precision or too large a backward error is replaced, as a solve would
 * replace it, or else refused with NZ_ERR_INACCURATE. NZ_NEAR_SINGULAR comes with a result, which
 * is that of a matrix within rounding of A. A least-squares solver gives NZ_ERR_STATE.
 *
 * Work runs on the solver's device, and is complete on return. */
#pragma once

#include "solver.h"

/* det A = sign exp(log_abs). The sign is 1 or -1, or for a complex matrix has modulus 1. */
typedef struct nz_determinant {
    nz_scalar sign;
    double log_abs;
} nz_determinant;

/* Writes det A to `out`, in host memory: one element, or one for each member of a batch. */
NZ_API nz_status nz_log_determinant(nz_context *ctx, nz_solver *solver, nz_determinant *out);

/* Writes the entries of op(A^-1) on A's pattern. `values` is a vector like A's own values: element
 * k gets entry (i, j) if A's entry k lies at (i, j), so each duplicate gets all of it. Entries that
 * the pattern ignores get zero. With NZ_OP_TRANSPOSE this is the gradient of log det A.
 *
 * The first call plans and allocates, and the solver keeps both. NZ_OP_NONE on an unsymmetric
 * pattern needs entries that the factors lack. That costs a second analysis, and if the pivots lie
 * far off the diagonal up to n solves. */
NZ_API nz_status nz_selected_inverse(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense values);

typedef enum nz_factor_form {
    /* Without scaling: Cholesky is L L^H, LDLT is L D L^H (or L^T if complex symmetric), and LU is
     * L U. Only Cholesky's L and LU's U lack a unit diagonal. */
    NZ_FORM_LAPACK,
    NZ_FORM_EQUILIBRATED, /* as it was computed: L D U with unit triangles, and the scales */
} nz_factor_form;

/* Where the parts go; any may be NULL. In every form and for every method
 *
 *     row_scale[i] A(i, j) col_scale[j] = (L D U)(p, q)  for i = row_order[p], j = col_order[q],
 *
 * where what a form does without is the identity. D is diagonal, but for LDLT's 2x2 blocks. */
typedef struct nz_factor_parts {
    nz_factor_form form;
    /* New matrices on the solver's device, for the caller to destroy. They have A's type, are in
     * the order of sorted CSR, and store their diagonal but no other zero. */
    nz_sparse **l, **d, **u;
    int64_t *row_order, *col_order; /* n each, in host memory */
    double *row_scale, *col_scale;  /* likewise; powers of two */
    int64_t reserved[8];
} nz_factor_parts;

/* Copies out the parts that are asked for. An LU that has skipped part of a block triangular matrix
 * is first replaced by a whole one. The parts of several calls belong together until the solver
 * factors again, as nz_solve and nz_selected_inverse may. */
NZ_API nz_status nz_export_factors(nz_context *ctx, nz_solver *solver,
                                   const nz_factor_parts *parts);

/* A factor in NZ_FORM_LAPACK. The last two include the permutations, so that A = (PL) D (UQ). */
typedef enum nz_factor_name { NZ_FACTOR_L, NZ_FACTOR_U, NZ_FACTOR_PL, NZ_FACTOR_UQ } nz_factor_name;

/* Solves op(F) X = B with the factor F that nz_export_factors would give. b and x are as for
 * nz_solve. For Cholesky, NZ_FACTOR_PL and NZ_OP_ADJOINT turn white noise into covariance A^-1. */
NZ_API nz_status nz_solve_factor(nz_context *ctx, nz_solver *solver, nz_factor_name factor,
                                 nz_op op, nz_dense b, nz_dense x);
