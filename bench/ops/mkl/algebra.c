/* MKL's products and sums of sparse matrices, and its triangular solves. */
#include "../algebra.h"

#include "peer.h"

#include <string.h>

#define PLAIN SPARSE_OPERATION_NON_TRANSPOSE

/* MKL leaves a product's columns unsorted, and sorts them on request. */
static void evaluate(sparse_matrix_t a, sparse_matrix_t b, sparse_matrix_t *c)
{
    if (*c)
        CHECK(mkl_sparse_destroy(*c));
    CHECK(b ? mkl_sparse_d_add(PLAIN, a, 1, b, c)
            : mkl_sparse_spmm(PLAIN, a, a, c) || mkl_sparse_order(*c));
}

static double time_from_scratch(const workload *w, sparse_matrix_t a, sparse_matrix_t b,
                                nz_dense values)
{
    sparse_matrix_t c = NULL;
    sparse_index_base_t base;
    int rows, cols, *start, *end, *col;
    double us = 0, *value;
    TIME_REPEATED(w, us, evaluate(a, b, &c));
    CHECK(mkl_sparse_order(c) ||
          mkl_sparse_d_export_csr(c, &base, &rows, &cols, &start, &end, &col, &value));
    CHECK(end[rows - 1] != values.rows);
    memcpy(values.data, value, values.rows * sizeof *value);
    CHECK(mkl_sparse_destroy(c));
    return us;
}

static void square_stage(sparse_matrix_t a, sparse_request_t stage, sparse_matrix_t *c)
{
    CHECK(mkl_sparse_sp2m(PLAIN, general, a, PLAIN, general, a, stage, c));
}

/* With a kept pattern, MKL is not charged for sorting. */
timing peer_square(const workload *w, plain_matrix a, nz_dense values)
{
    sparse_matrix_t m = peer_matrix(a), c = NULL;
    timing t = {.first = time_from_scratch(w, m, NULL, values)};
    square_stage(m, SPARSE_STAGE_NNZ_COUNT, &c);
    TIME_REPEATED(w, t.repeated, square_stage(m, SPARSE_STAGE_FINALIZE_MULT, &c));
    CHECK(mkl_sparse_destroy(c) || mkl_sparse_destroy(m));
    return t;
}

timing peer_sum(const workload *w, plain_matrix a, plain_matrix b, nz_dense values)
{
    sparse_matrix_t first = peer_matrix(a), second = peer_matrix(b);
    timing t = {.first = time_from_scratch(w, first, second, values)};
    CHECK(mkl_sparse_destroy(first) || mkl_sparse_destroy(second));
    return t;
}

static const struct matrix_descr unit_lower = {SPARSE_MATRIX_TYPE_TRIANGULAR,
                                               SPARSE_FILL_MODE_LOWER, SPARSE_DIAG_UNIT};

static void solve(sparse_matrix_t m, nz_dense b, nz_dense x)
{
    int width = (int)b.cols;
    CHECK(width == 1 ? mkl_sparse_d_trsv(PLAIN, 1, m, unit_lower, b.data, x.data)
                     : mkl_sparse_d_trsm(PLAIN, 1, m, unit_lower, SPARSE_LAYOUT_ROW_MAJOR, b.data,
                                         width, width, x.data, width));
}

timing peer_triangular(const workload *w, plain_matrix a, nz_dense b, nz_dense x)
{
    sparse_matrix_t m = peer_matrix(a);
    timing t = {0};
    double plain = 0;
    TIME_REPEATED(w, plain, solve(m, b, x));
    if (b.cols == 1)
        (void)mkl_sparse_set_sv_hint(m, PLAIN, unit_lower, PROMISED_CALLS);
    else
        (void)mkl_sparse_set_sm_hint(m, PLAIN, unit_lower, SPARSE_LAYOUT_ROW_MAJOR, (int)b.cols,
                                     PROMISED_CALLS);
    TIME_ONCE(w, t.first, (void)mkl_sparse_optimize(m));
    TIME_REPEATED(w, t.repeated, solve(m, b, x));
    t.repeated = fmin(t.repeated, plain);
    CHECK(mkl_sparse_destroy(m));
    return t;
}
