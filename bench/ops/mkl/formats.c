/* MKL's conversions. */
#include "../formats.h"

#include <mkl_spblas.h>
#include <string.h>

/* MKL leaves its result in arrays of its own; only the last is copied, for the comparison. */
static void convert(sparse_matrix_t given, sparse_operation_t op, const entry_arrays *to)
{
    sparse_matrix_t made;
    CHECK(mkl_sparse_convert_csr(given, op, &made));
    if (op == SPARSE_OPERATION_NON_TRANSPOSE)
        CHECK(mkl_sparse_order(made));
    if (to) {
        sparse_index_base_t base;
        int rows, cols, *start, *end, *col;
        double *values;
        CHECK(mkl_sparse_d_export_csr(made, &base, &rows, &cols, &start, &end, &col, &values));
        memcpy(to->values.data, values, to->entries * sizeof *values);
    }
    mkl_sparse_destroy(made);
}

static double time_conversion(const workload *w, sparse_matrix_t given, sparse_operation_t op,
                              entry_arrays to)
{
    double us = 0;
    TIME_REPEATED(w, us, convert(given, op, NULL));
    convert(given, op, &to);
    mkl_sparse_destroy(given);
    return us;
}

double peer_coo_to_csr(const workload *w, entry_arrays from, entry_arrays to)
{
    sparse_matrix_t given;
    CHECK(mkl_sparse_d_create_coo(&given, SPARSE_INDEX_BASE_ZERO, from.n, from.n, from.entries,
                                  from.row, from.col, from.values.data));
    return time_conversion(w, given, SPARSE_OPERATION_NON_TRANSPOSE, to);
}

double peer_transpose(const workload *w, entry_arrays from, entry_arrays to)
{
    sparse_matrix_t given;
    CHECK(mkl_sparse_d_create_csr(&given, SPARSE_INDEX_BASE_ZERO, from.n, from.n, from.row,
                                  from.row + 1, from.col, from.values.data));
    return time_conversion(w, given, SPARSE_OPERATION_TRANSPOSE, to);
}
