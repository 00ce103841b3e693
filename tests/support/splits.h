/* Splits of the unknowns for a Schur complement, and dense elimination by LAPACK. */
#pragma once

#include "support/problem.h"

enum { MOST = 700 };

/* The interface comes first in `unknowns`, and the interior after it. */
typedef struct {
    int n, count;
    int64_t unknowns[MOST];
} split;

split random_split(uint64_t *seed, int n, int count);

split first_of(int n, int count);

/* NULL takes all the columns. */
model part_of(model a, const int64_t *rows, int height, const int64_t *cols, int width);

/* B2 - A21 A11^-1 B1 for some columns of B, and optionally the largest term of that sum. */
model condensed(model a, const split *s, model b, const int64_t *cols, int width, double *size);

/* Frees `wanted`. */
void assert_model_near(nz_context *ctx, nz_dense view, model wanted, double tolerance);

nz_schur *schur_on(nz_context *ctx, const split *s, const nz_solver_options *options);
