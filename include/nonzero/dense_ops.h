/* Operations on dense views, so that a loop round a solver can stay on the device.
 *
 * The operands of a call have one type, which is not a 16-bit one. They may be batches, and an
 * input of one member serves them all. An input may overlap the output. What a coefficient of zero
 * multiplies is not read. Results repeat bit for bit, whatever the number of threads. Work on GPU
 * memory is only queued, unless a result goes to the host. */
#pragma once

#include "dense.h"

/* Z = alpha X + beta Y */
NZ_API nz_status nz_dense_add(nz_context *ctx, nz_scalar alpha, nz_dense x, nz_scalar beta,
                              nz_dense y, nz_dense z);

/* X = alpha X */
NZ_API nz_status nz_dense_scale(nz_context *ctx, nz_scalar alpha, nz_dense x);

/* Sets every entry. */
NZ_API nz_status nz_dense_fill(nz_context *ctx, nz_scalar value, nz_dense x);

/* These follow IEEE 754 in real types: 1 / 0 is infinite, and NaN gives NaN. */
typedef enum nz_binary {
    NZ_PRODUCT,
    NZ_QUOTIENT,
    NZ_MINIMUM, /* real types only, like the next */
    NZ_MAXIMUM,
} nz_binary;

typedef enum nz_unary {
    NZ_ABS,
    NZ_SIGN, /* x / |x|, and 1 for zero */
    NZ_SQRT, /* real types only */
} nz_unary;

/* Z = f(X, Y) and Z = f(X), entry by entry. */
NZ_API nz_status nz_dense_combine(nz_context *ctx, nz_binary f, nz_dense x, nz_dense y, nz_dense z);
NZ_API nz_status nz_dense_map(nz_context *ctx, nz_unary f, nz_dense x, nz_dense z);

/* One entry, counted from 0. Reading refuses a batch, and writing sets each member. */
NZ_API nz_status nz_dense_get(nz_context *ctx, nz_dense x, int64_t row, int64_t col,
                              nz_scalar *value);
NZ_API nz_status nz_dense_set(nz_context *ctx, nz_dense x, int64_t row, int64_t col,
                              nz_scalar value);

/* C = alpha op(A) op(B) + beta C. On a GPU the first large product loads cuBLAS. */
NZ_API nz_status nz_dense_multiply(nz_context *ctx, nz_scalar alpha, nz_op op_a, nz_dense a,
                                   nz_op op_b, nz_dense b, nz_scalar beta, nz_dense c);

/* The sum of conj(x) y over all entries, in double precision. */
NZ_API nz_status nz_dense_dot(nz_context *ctx, nz_dense x, nz_dense y, nz_scalar *dot);

typedef enum nz_norm { NZ_NORM_TWO, NZ_NORM_ONE, NZ_NORM_MAX } nz_norm;

/* The norm of all entries as one vector. Squares neither overflow nor underflow; NaN gives NaN. */
NZ_API nz_status nz_dense_norm(nz_context *ctx, nz_dense x, nz_norm kind, double *norm);

typedef enum nz_extreme {
    NZ_SMALLEST, /* real types only, like the next */
    NZ_LARGEST,
    NZ_LARGEST_MODULUS,
} nz_extreme;

/* Finds that value in a vector that is not empty, and the first row that has it; NaN beats all
 * else. `value` or `row` may be NULL. */
NZ_API nz_status nz_dense_extreme(nz_context *ctx, nz_dense x, nz_extreme kind, double *value,
                                  int64_t *row);
