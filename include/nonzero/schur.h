/* The Schur complement on chosen unknowns, the interface. With the others, the interior, first,
 *
 *     A = [A11 A12]     S = A22 - A21 A11^-1 A12,
 *         [A21 A22]
 *
 * and A x = b is solved by condensing b to g, solving S x2 = g, and expanding x2 to x.
 *
 * Only A11 is factored, so A and S may be singular. Work is complete on return. Several threads may
 * condense and expand at once, each with its own context, but not while another factors. */
#pragma once

#include "solver.h"

typedef struct nz_schur nz_schur;

/* Chooses the interface: row and column k of S belong to unknowns[k]. The `count` unknowns lie in
 * host memory, are numbered from 0, differ, and are copied.
 *
 * `options` may be NULL. They mean what they do for a solver of A, except that a permutation only
 * orders the interior, mixed precision is not used, and least squares is refused. */
NZ_API nz_status nz_schur_create(nz_context *ctx, const nz_solver_options *options, int64_t count,
                                 const int64_t *unknowns, nz_schur **out);
NZ_API void nz_schur_destroy(nz_schur *schur);

/* Factors or refactors the interior of a square `a`, forms S in the same pass, and checks it. The
 * first call analyzes; later ones need the same pattern and type. A copy of the values is kept.
 *
 * The statuses are those of nz_factor and nz_solve for A11: with NZ_NEAR_SINGULAR there is an S,
 * but it may have no correct digit. After a numerical failure there is none, and the analysis
 * stays. */
NZ_API nz_status nz_schur_factor(nz_context *ctx, nz_schur *schur, const nz_sparse *a);

/* A read-only view of S, with both triangles, column-major on the context's device. `schur` owns
 * it, and each factorization overwrites it. Without an S, the view is one that every function
 * refuses. */
NZ_API nz_dense nz_schur_complement(const nz_schur *schur);

/* The method and the inertia are those of A11, and the sizes and times include S. */
NZ_API nz_solver_stats nz_schur_statistics(const nz_schur *schur);

/* G = B2 - A21 A11^-1 B1, or the same for op(A), whose complement is op(S). b has all of A's rows
 * in A's numbering, and g those of S. Types, strides and statuses are as for nz_solve. */
NZ_API nz_status nz_schur_condense(nz_context *ctx, nz_schur *schur, nz_op op, nz_dense b,
                                   nz_dense g);

/* Writes all of X in A's numbering: X2, which has the rows of S, and X1 = A11^-1 (B1 - A12 X2). The
 * interface's rows of b are not used, and x may be b. */
NZ_API nz_status nz_schur_expand(nz_context *ctx, nz_schur *schur, nz_op op, nz_dense b,
                                 nz_dense x2, nz_dense x);
