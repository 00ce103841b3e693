/* Random operands in every format, type and layout, each with a dense twin to compute with. */
#pragma once

#include "support/test.h"

#include <complex.h>

/* A batch of dense matrices on the host. `stored` is a sparse matrix's pattern. */
typedef struct reference {
    int64_t rows, cols, batch;
    double complex *values;
    bool *stored;
} reference;

/* Zeros, none of them stored. */
reference reference_create(int64_t rows, int64_t cols, int64_t batch);
void reference_free(reference *r);

/* The index of an entry in `values` and `stored`. A batch of one serves every member. */
static inline int64_t reference_at(const reference *r, int64_t member, int64_t i, int64_t j)
{
    return ((r->batch > 1 ? member : 0) * r->rows + i) * r->cols + j;
}

/* These return new matrices. The second is alpha A B + beta D over the stored entries, where B or D
 * may be NULL; D's values are not read if beta is 0. */
reference reference_op(const reference *a, nz_op op);
reference reference_product(nz_scalar alpha, const reference *a, const reference *b, nz_scalar beta,
                            const reference *d);

/* What the library holds. Reading a sparse matrix checks that its rows come out sorted. */
reference read_dense(nz_context *ctx, nz_dense view);
reference read_sparse(nz_context *ctx, const nz_sparse *a);

/* Shapes agree, and values to a few roundings in `type` of the largest one. NaN never passes. */
void assert_close(const reference *got, const reference *wanted, nz_type type);

/* One of the four solver types, or of all six. */
nz_type random_type(uint64_t *seed, bool with_half);

/* Often 0 or 1. */
nz_scalar random_coefficient(uint64_t *seed, nz_type type);

/* A size up to `most`: sometimes 0 or 1, and often with small factors, so that blocks fit. */
int64_t random_size(uint64_t *seed, int64_t most);

/* Every entry is stored. The view is row-major, column-major, padded, strided or reversed, mostly
 * on the context's device; the gaps hold NaN. */
typedef struct test_dense {
    nz_dense view, storage;
    reference twin;
} test_dense;

test_dense random_dense(nz_context *ctx, uint64_t *seed, nz_type type, int64_t rows, int64_t cols,
                        int64_t batch);
void test_dense_free(test_dense *dense);

/* Writes the twin, which the test has changed, to the view. */
void test_dense_update(nz_context *ctx, const test_dense *dense);

/* A copy of `count` 64-bit indices on a device, which the caller destroys. */
nz_dense placed_indices(nz_context *ctx, nz_device device, const void *array, int64_t count);

typedef struct sparse_recipe {
    nz_type type;
    int64_t rows, cols;
    double density;    /* the mean; some rows are empty, and some are full */
    int64_t batch;     /* 0 means 1 */
    bool own_patterns; /* a pattern for each member, rather than value sets */
    bool dominant;     /* a stored diagonal, with off-diagonal rows and columns that sum below 1 */
    nz_blocks blocks;  /* if not 0, the shape of the blocks; only their order is drawn */
    bool any_symmetry; /* if square, the pattern is often symmetric, and then often one triangle */
} sparse_recipe;

/* The format, blocks, index type, base, entry order, duplicates and ownership are drawn. Unless
 * `dominant`, values are small multiples of 1/16, which every type holds exactly. */
typedef struct test_sparse {
    nz_sparse *matrix;
    reference twin;
    sparse_recipe recipe;
    nz_triangle triangle;
    bool hermitian;  /* if one triangle is stored */
    nz_dense values; /* in entry order; the matrix may borrow them */
    int64_t *place;  /* of each value within the twin's first member, or among its own members */
} test_sparse;

test_sparse random_sparse(nz_context *ctx, uint64_t *seed, sparse_recipe recipe);
void test_sparse_free(test_sparse *sparse);

/* If the matrix stores one triangle, overwrites the other one of `r` by its mirror image. */
void reference_mirror(reference *r, const test_sparse *sparse);

/* Gives the matrix and its twin new values. */
void test_sparse_redraw(nz_context *ctx, uint64_t *seed, test_sparse *sparse);
