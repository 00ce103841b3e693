#include "support/rows.h"

#include "core/scalar.h"

#include <math.h>
#include <stdlib.h>

plain_rows rows_create(int64_t rows, int64_t cols, int64_t entries)
{
    return (plain_rows){rows, cols, calloc(rows + 1, sizeof(int64_t)),
                        calloc(entries + 1, sizeof(int64_t)), calloc(entries + 1, sizeof(double))};
}

void rows_free(plain_rows *a)
{
    free(a->start);
    free(a->col);
    free(a->value);
}

plain_rows uneven_rows(uint64_t *seed, int64_t rows, int64_t cols, int64_t reach, int64_t mean)
{
    int64_t room = (4 * rows + 400) * mean, count = 0;
    plain_rows a = rows_create(rows, cols, room);
    for (int64_t i = 0; i < rows; a.start[++i] = count) {
        int64_t length = random_below(seed, random_below(seed, 100) ? 2 * mean : 200 * mean);
        length = NZ_MIN(length, NZ_MIN(cols, room - count));
        int64_t width = reach ? NZ_MIN(cols, NZ_MAX(2 * reach, length)) : cols;
        int64_t low = NZ_MAX(0, NZ_MIN(i * cols / rows - width / 2, cols - width));
        for (int64_t k = 0; k < length; k++, count++) {
            int64_t from = k * width / length, past = (k + 1) * width / length;
            a.col[count] = low + from + random_below(seed, past - from);
            a.value[count] = random_uniform(seed, -1, 1) / (double)length;
        }
    }
    return a;
}

plain_rows lattice(int nx, int ny, int nz)
{
    const int points = nx * ny * nz;
    plain_rows a = rows_create(points, points, 27 * (int64_t)points);
    for (int i = 0, p = 0; i < points; a.start[++i] = p)
        for (int k = 0; k < 27; k++) {
            int x = i % nx + k % 3 - 1, y = i / nx % ny + k / 3 % 3 - 1;
            int z = i / nx / ny + k / 9 - 1;
            if (x >= 0 && x < nx && y >= 0 && y < ny && z >= 0 && z < nz)
                a.col[p++] = (z * ny + y) * nx + x;
        }
    return a;
}

nz_sparse *sparse_of_rows(nz_context *ctx, const plain_rows *a)
{
    nz_sparse *matrix = NULL;
    int64_t entries = a->start[a->rows];
    nz_indices indices = {
        NZ_CSR, a->rows, a->cols, entries, a->start, a->col, .index_type = NZ_INT64};
    assert_ok(ctx, nz_sparse_create(ctx, &indices, nz_vector(NZ_CPU, NZ_FLOAT64, entries, a->value),
                                    &matrix));
    return matrix;
}

nz_sparse *sparse_of(nz_context *ctx, int64_t rows, int64_t cols, const double *values)
{
    plain_rows a = rows_create(rows, cols, rows * cols);
    for (int64_t i = 0, count = 0; i < rows; a.start[++i] = count)
        for (int64_t j = 0; j < cols; j++) {
            a.col[count] = j;
            a.value[count] = values[i * cols + j];
            count += a.value[count] != 0;
        }
    nz_sparse *matrix = sparse_of_rows(ctx, &a);
    rows_free(&a);
    return matrix;
}

void assert_rows(nz_context *ctx, const nz_sparse *got, const plain_rows *wanted)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(got));
    assert_int_equal(info.rows, wanted->rows);
    assert_int_equal(info.cols, wanted->cols);
    assert_int_equal(info.nnz, wanted->start[wanted->rows]);
    plain_rows a = rows_create(info.rows, info.cols, info.nnz);
    assert_ok(ctx, nz_sparse_to_csr(ctx, got, a.start, a.col,
                                    nz_vector(NZ_CPU, NZ_FLOAT64, info.nnz, a.value)));
    assert_memory_equal(a.start, wanted->start, (a.rows + 1) * sizeof *a.start);
    for (int64_t p = 0; p < info.nnz; p++)
        if (a.col[p] != wanted->col[p] || !(fabs(a.value[p] - wanted->value[p]) <= 1e-10))
            fail_msg("entry %ld is %g in column %ld, and should be %g in column %ld", p, a.value[p],
                     a.col[p], wanted->value[p], wanted->col[p]);
    rows_free(&a);
}
