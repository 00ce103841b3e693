/* Batches of small systems, made from a dense model of each member. */
#pragma once

#include "support/problem.h"

enum { MOST_MEMBERS = 600 };

typedef struct models {
    int count;
    model of[MOST_MEMBERS];
} models;

/* Members like random_matrix, on one pattern, that the same pivots suit. */
models similar_matrices(uint64_t *seed, nz_type type, int count, int n, nz_method method,
                        nz_symmetry symmetry);
models random_right_sides(uint64_t *seed, nz_type type, int count, int rows, int cols);
void models_free(models *all);

/* On the union of the members' patterns, as COO. */
nz_sparse *batch_from(nz_context *ctx, const models *a, nz_type type);

/* A batch on the context's device; nz_dense_destroy frees it. */
nz_dense dense_batch_from(nz_context *ctx, const models *all, nz_type type);

nz_member_stats member_stats(nz_context *ctx, nz_solver *solver, int member);

/* Fails the test unless x has a small backward error, and is as near to LAPACK's as `condition`
 * promises. */
void assert_solves(nz_context *ctx, model a, nz_op op, model b, nz_dense x, double condition);

/* Fails the test unless the view still has the model's values. */
void assert_unchanged(nz_context *ctx, nz_dense view, model before);
