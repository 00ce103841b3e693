/* The direct solver for A X = B: analyze once, factor often, solve more often.
 *
 * Work runs on the context's device and stream, and is complete on return unless a function's name
 * says otherwise. Several threads may solve with one solver at once, each with its own context. */
#pragma once

#include "sparse.h"

typedef struct nz_solver nz_solver;

typedef enum nz_method {
    NZ_METHOD_AUTO, /* the first of the others that suits the matrix */
    NZ_METHOD_CHOLESKY,
    NZ_METHOD_LDLT,
    NZ_METHOD_LU,
    NZ_METHOD_LSTSQ, /* least squares, of minimum norm */
} nz_method;

typedef enum nz_ordering {
    NZ_ORDERING_AUTO, /* dissection or minimum degree, by predicted time on the device */
    NZ_ORDERING_ND,   /* nested dissection */
    NZ_ORDERING_AMD,
    NZ_ORDERING_COLAMD,
    NZ_ORDERING_NATURAL,
    NZ_ORDERING_GIVEN, /* nz_solver_options.permutation */
} nz_ordering;

/* The names of the methods and of the orderings, in the order above, and then NULL.
 * NZ_ORDERING_GIVEN has none, since a name would not be enough to choose it. */
NZ_API const char *const *nz_method_names(void);
NZ_API const char *const *nz_ordering_names(void);

typedef struct nz_solver_options {
    nz_method method; /* one that is named is never swapped for another */
    nz_ordering ordering;
    /* In host memory, base 0, and copied: unknown permutation[k] is eliminated k-th. */
    const int64_t *permutation;
    int64_t permutation_size;
    bool no_pivoting;     /* LDLT of a quasi-definite matrix, in the order of the analysis */
    bool mixed_precision; /* factor in single precision while refinement still reaches double */
    int64_t reserved[8];
} nz_solver_options;

typedef struct nz_inertia {
    int64_t positive, negative, zero;
} nz_inertia;

typedef struct nz_solver_stats {
    /* Known after analysis. */
    nz_method method;
    nz_ordering ordering;
    int64_t factor_entries; /* of L, or of L and U, without padding */
    double flops;           /* of one factorization */
    size_t peak_bytes;      /* on the device, to factor and to solve for one column */
    double analyze_ms;
    /* Of the last factorization. */
    nz_inertia inertia;    /* all -1 unless the matrix is Hermitian and factored as such */
    int64_t failed_column; /* where it broke down, in the caller's numbering from 0; or -1 */
    nz_type factor_type;
    double condition; /* an estimate for the equilibrated matrix; 0 before the first solve */
    double factor_ms;
    /* Of the last solve. */
    double backward_error; /* |b - Ax| / (|A| |x| + |b|) in the infinity norm, worst column */
    int64_t refinements;
    double solve_ms;
    /* Counts over the solver's life. */
    int64_t analyses;       /* orderings computed */
    int64_t matchings;      /* weighted matchings computed on the host */
    int64_t pivot_searches; /* factorizations on the host to find new pivots */
    int64_t reserved[8];
} nz_solver_stats;

/* Analyzes, factors and solves A X = B in one call, with the operands and statuses of nz_factor and
 * nz_solve. `options` and `stats` may be NULL; `stats` is written after a numerical failure too. */
NZ_API nz_status nz_solve_once(nz_context *ctx, const nz_solver_options *options,
                               const nz_sparse *a, nz_dense b, nz_dense x, nz_solver_stats *stats);

/* Makes a solver for the context's device; `options` may be NULL. */
NZ_API nz_status nz_solver_create(nz_context *ctx, const nz_solver_options *options,
                                  nz_solver **out);
NZ_API void nz_solver_destroy(nz_solver *solver);

/* What the solver has found so far. It waits for a factorization that another thread is making. */
NZ_API nz_solver_stats nz_solver_statistics(const nz_solver *solver);

/* Chooses the method and the ordering, and plans the factorization, in place of any earlier
 * analysis. What needs values is left to the first factorization if only a pattern is given. */
NZ_API nz_status nz_analyze(nz_context *ctx, nz_solver *solver, const nz_sparse *a);
NZ_API nz_status nz_analyze_pattern(nz_context *ctx, nz_solver *solver, nz_pattern *pattern,
                                    nz_type type);

/* Factors or refactors `a`, after analyzing it if the solver has no analysis. The solver keeps a
 * copy of the values. Only the first call allocates, unless the pivots have to be renewed.
 *
 * Returns NZ_ERR_PATTERN if `a` differs from the analyzed pattern. After a numerical failure the
 * analysis stays, and solves are refused until a factorization succeeds. */
NZ_API nz_status nz_factor(nz_context *ctx, nz_solver *solver, const nz_sparse *a);

/* The same for A + diag(shift), whether A's diagonal is stored or not. `shift` is a real vector. */
NZ_API nz_status nz_factor_shifted(nz_context *ctx, nz_solver *solver, const nz_sparse *a,
                                   nz_dense shift);

/* Solves A X = B or op(A) X = B, checks the residual, and refines or refactors until it is small.
 *
 * b and x have any strides and any number of columns, and x may be b. They have the matrix's type,
 * or its complex counterpart. For least squares X is the solution of minimum norm. x is written
 * only with NZ_OK and NZ_NEAR_SINGULAR. */
NZ_API nz_status nz_solve(nz_context *ctx, nz_solver *solver, nz_dense b, nz_dense x);
NZ_API nz_status nz_solve_op(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x);

/* Queue a refactorization or a solve, with their checks, and return at once. They never allocate,
 * wait or change the pivots, so a CUDA graph can capture them. All operands lie on the context's
 * device, and a waiting call of the same shape must have come first.
 *
 * nz_solver_wait waits for the stream and judges the last factorization and all solves since the
 * last wait. On NZ_ERR_INACCURATE repeat the step with the waiting calls, and capture anew. */
NZ_API nz_status nz_factor_async(nz_context *ctx, nz_solver *solver, const nz_sparse *a);
NZ_API nz_status nz_solve_async(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b,
                                nz_dense x);
NZ_API nz_status nz_solver_wait(nz_context *ctx, nz_solver *solver);

/* Estimates |op(A)| |op(A)^-1| in the 1-norm for the square matrix that was last factored, with
 * its shift and without any scaling. NZ_OP_TRANSPOSE thus gives A's condition in the infinity norm.
 *
 * The estimate is a lower bound, usually exact and nearly always within a factor of 3. It takes
 * about four checked solves, of which only scalars cross to the host. It is also written with
 * NZ_NEAR_SINGULAR, and then shows only that the condition is at least about 1 / epsilon. */
NZ_API nz_status nz_estimate_condition(nz_context *ctx, nz_solver *solver, nz_op op,
                                       double *condition);

/* Writes a fill-reducing order of a square pattern plus its transpose, in the form that
 * nz_solver_options.permutation takes. It does not depend on the number of threads. */
NZ_API nz_status nz_order(nz_context *ctx, const nz_pattern *pattern, nz_ordering ordering,
                          int64_t *permutation);
