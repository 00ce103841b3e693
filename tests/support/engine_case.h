/* A matrix on its way through a back end's engine, for tests that bypass the solver. */
#pragma once

#include "analysis/symbolic.h"
#include "support/patterns.h"

#include <complex.h>

typedef struct engine_case {
    nz_context *ctx;
    nz_csr a; /* owned */
    nz_kind kind;
    nz_type type;
    uint64_t seed;
    double complex *values; /* exact in `type` */
    nz_symbolic *symbolic;
    nz_factors *factors;
} engine_case;

/* Takes the pattern, and gives it random values of the kind's symmetry whose rows and columns sum
 * to less than 1 in magnitude. The diagonal is left zero. */
engine_case case_open(nz_context *ctx, nz_csr a, nz_kind kind, nz_type type, uint64_t seed);
void case_close(engine_case *c);

/* Sets an entry of the pattern, and its mirror image if the kind has one. */
void case_set(engine_case *c, int32_t row, int32_t col, double complex value);

/* A random number of magnitude 2 to 3, of any sign or phase that the kind allows at that place. */
double complex case_strong_entry(engine_case *c, bool on_diagonal);

/* Analyzes with the request's kind and cost model filled in, unless it has a model, and plans. */
void case_plan(engine_case *c, nz_analysis_request request);

nz_status case_try_factor(engine_case *c, nz_pivoting pivoting, nz_factor_report *report);
nz_factor_report case_factor(engine_case *c, nz_pivoting pivoting);

/* Solves for right-hand sides whose columns do not depend on the width. Returns the largest
 * backward error in units of the type's epsilon, and if asked, the n by width solution to free. */
double case_solve(const engine_case *c, bool transposed, int width, double complex **solution);

/* From LAPACK's eigenvalues of the dense matrix. */
int64_t case_negative_eigenvalues(const engine_case *c);
