/* Float64 CSR in plain arrays, for matrices that are written out or too large for a dense twin. */
#pragma once

#include "support/test.h"

typedef struct plain_rows {
    int64_t rows, cols;
    int64_t *start, *col;
    double *value;
} plain_rows;

/* Zeroed arrays with room for `entries`. */
plain_rows rows_create(int64_t rows, int64_t cols, int64_t entries);
void rows_free(plain_rows *a);

/* Sorted rows of about `mean` entries; a few are empty and a few a hundred times as long. They lie
 * within `reach` of the diagonal as far as they fit, or anywhere if that is 0. */
plain_rows uneven_rows(uint64_t *seed, int64_t rows, int64_t cols, int64_t reach, int64_t mean);

/* Each point has all its neighbours, those across corners too. */
plain_rows lattice(int nx, int ny, int nz);

nz_sparse *sparse_of_rows(nz_context *ctx, const plain_rows *a);

/* From row-major values, whose zeros are not stored. */
nz_sparse *sparse_of(nz_context *ctx, int64_t rows, int64_t cols, const double *values);

/* The same pattern, and values within 1e-10. */
void assert_rows(nz_context *ctx, const nz_sparse *got, const plain_rows *wanted);

#define DESTROY_ALL(...)                                                                           \
    do {                                                                                           \
        nz_sparse *all_[] = {__VA_ARGS__};                                                         \
        for (size_t k_ = 0; k_ < sizeof all_ / sizeof(nz_sparse *); k_++)                          \
            nz_sparse_destroy(all_[k_]);                                                           \
    } while (0)
