#include "dense.h"

#include <stdlib.h>

typedef enum { ADD, QUOTIENT, SCALE, SCALE_COLUMNS, DOT, TRANSPOSE, NORM, SEARCH, KINDS } entrywise;

static nz_status call_entrywise(nz_context *ctx, entrywise kind, nz_dense x, nz_dense y, nz_dense z)
{
    nz_scalar found;
    switch (kind) {
    case ADD:
        return nz_dense_add(ctx, nz_real(1), x, nz_real(0.5), y, z);
    case QUOTIENT:
        return nz_dense_combine(ctx, NZ_QUOTIENT, x, y, z);
    case SCALE:
        return nz_dense_scale(ctx, nz_real(-1), z);
    case DOT:
        return nz_dense_dot(ctx, x, y, &found);
    case SCALE_COLUMNS:
        return nz_dense_combine(ctx, NZ_PRODUCT, x,
                                nz_broadcast(nz_row_range(y, 0, 1), z.rows, z.cols), z);
    case NORM:
        return nz_dense_norm(ctx, x, NZ_NORM_MAX, &found.re);
    case SEARCH:
        return nz_dense_extreme(ctx, nz_vector(x.device, x.type, x.rows * x.cols, x.data),
                                NZ_LARGEST_MODULUS, &found.re, NULL);
    default:
        return nz_dense_copy(ctx, x, nz_column_major(z.device, z.type, z.rows, z.cols, z.data));
    }
}

/* The peer is a plain copy that moves as many bytes. */
static void report_beside_copy(const workload *w, result row, nz_dense from, nz_dense to)
{
    size_t bytes = to.rows * to.cols * nz_type_size(to.type);
    TIME_REPEATED(w, row.peer.repeated, peer_copy(to.data, from.data, bytes));
    row.peer.repeated *= row.floor_bytes / (2.0 * (double)bytes);
    report(w, row);
}

static void time_entrywise(const workload *w, entrywise kind, nz_type type)
{
    static const char *const names[] = {"dense_add",           "dense_quotient", "dense_scale",
                                        "dense_scale_columns", "dense_dot",      "dense_transpose",
                                        "dense_norm",          "dense_search"};
    if (!wanted(names[kind], type))
        return;
    int64_t cols = 128, rows = entry_count(&w->a) / cols + 1;
    size_t bytes = rows * cols * nz_type_size(type);
    nz_dense x = random_matrix(w, type, rows, cols), y = random_matrix(w, type, rows, cols);
    nz_dense z = random_matrix(w, type, rows, cols);
    result row = {names[kind], type,
                  .floor_bytes = (kind < SCALE  ? 3.0
                                  : kind < NORM ? 2.0
                                                : 1.0) *
                                 (double)bytes};
    TIME_REPEATED(w, row.ours.repeated, OURS(w, call_entrywise(w->ctx, kind, x, y, z)));
    report_beside_copy(w, row, x, z);
}

static void time_conversion(const workload *w)
{
    if (!wanted("dense_convert", NZ_FLOAT32))
        return;
    int64_t n = entry_count(&w->a);
    nz_dense x = random_matrix(w, NZ_FLOAT64, n, 1), z = random_matrix(w, NZ_FLOAT32, n, 1);
    result row = {"dense_convert", NZ_FLOAT32, .floor_bytes = 12.0 * (double)n};
    TIME_REPEATED(w, row.ours.repeated, OURS(w, nz_dense_copy(w->ctx, x, z)));
    report_beside_copy(w, row, x, z);
}

/* The indices run backwards, so that no line is read twice. Each has 8 bytes. */
static void time_gather(const workload *w)
{
    if (!wanted("dense_gather", NZ_FLOAT64))
        return;
    int64_t n = entry_count(&w->a), *indices = allocate(n, sizeof *indices);
    for (int64_t k = 0; k < n; k++)
        indices[k] = n - 1 - k;
    nz_index_set *from = NULL;
    OURS(w, nz_index_set_create(w->ctx, NZ_CPU, NZ_INT64, n, indices, &from));
    nz_dense x = random_matrix(w, NZ_FLOAT64, n, 1), z = random_matrix(w, NZ_FLOAT64, n, 1);
    result row = {"dense_gather", NZ_FLOAT64, .floor_bytes = 24.0 * (double)n};
    TIME_REPEATED(w, row.ours.repeated, OURS(w, nz_dense_copy_rows(w->ctx, x, from, z, NULL)));
    report_beside_copy(w, row, x, z);
    nz_index_set_destroy(from);
    free(indices);
}

static nz_dense random_columns(const workload *w, int64_t rows, int64_t cols)
{
    return nz_transposed(random_matrix(w, NZ_FLOAT64, cols, rows));
}

static void time_product(const workload *w, const char *name, nz_op op, int64_t m, int64_t n,
                         int64_t k)
{
    if (!wanted(name, NZ_FLOAT64))
        return;
    nz_dense a = random_columns(w, op ? k : m, op ? m : k), b = random_columns(w, k, n);
    nz_dense ours = random_columns(w, m, n), theirs = random_columns(w, m, n);
    result row = {name, NZ_FLOAT64, .floor_bytes = 8.0 * (double)(m * k + k * n + m * n)};
    TIME_REPEATED(
        w, row.ours.repeated,
        OURS(w, nz_dense_multiply(w->ctx, nz_real(1), op, a, NZ_OP_NONE, b, nz_real(0), ours)));
    TIME_REPEATED(w, row.peer.repeated, peer_dense_product(op != NZ_OP_NONE, a, b, theirs));
    row.difference = difference(w, ours, theirs);
    report(w, row);
}

void time_dense(const workload *w)
{
    for (entrywise kind = 0; kind < KINDS; kind++)
        for (nz_type type = NZ_FLOAT64; type <= NZ_COMPLEX64; type++)
            time_entrywise(w, kind, type);
    time_conversion(w);
    time_gather(w);
    int64_t tall = entry_count(&w->a) / 8 + 1, side = (int64_t)sqrt(entry_count(&w->a));
    time_product(w, "dense_gemv", NZ_OP_NONE, side, 1, side);
    time_product(w, "dense_gemv_transposed", NZ_OP_TRANSPOSE, side, 1, side);
    time_product(w, "dense_tall_gemv", NZ_OP_NONE, tall, 1, 8);
    time_product(w, "dense_tall_gemv_transposed", NZ_OP_TRANSPOSE, 8, 1, tall);
    time_product(w, "dense_tall_gemm", NZ_OP_NONE, tall, 8, 8);
    time_product(w, "dense_tall_gram", NZ_OP_TRANSPOSE, 8, 8, tall);
    time_product(w, "dense_tall_gemv_40", NZ_OP_NONE, tall / 5, 1, 40);
    time_product(w, "dense_tall_gemv_transposed_40", NZ_OP_TRANSPOSE, 40, 1, tall / 5);
    time_product(w, "dense_tall_gemm_3", NZ_OP_NONE, 2 * tall, 3, 3);
    time_product(w, "dense_tall_gram_3", NZ_OP_TRANSPOSE, 3, 3, 2 * tall);
    time_product(w, "dense_tall_gemm_32", NZ_OP_NONE, tall / 4, 32, 32);
    time_product(w, "dense_tall_gram_32", NZ_OP_TRANSPOSE, 32, 32, tall / 4);
    time_product(w, "dense_gemm_8", NZ_OP_NONE, side, 8, side);
    time_product(w, "dense_gemm", NZ_OP_NONE, side / 4 + 1, side / 4 + 1, side / 4 + 1);
}
