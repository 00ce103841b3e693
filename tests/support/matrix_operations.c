/* The scripts of trial.h for matrices, files and products. */
#include "support/trial.h"

#include "core/scalar.h"

#include <stdlib.h>

static const nz_scalar ALPHA = {0.5, 0}, BETA = {-2, 0};

/* Exports in some format, and reads that back as the transpose, which needs sorting if it is COO,
 * and as a triangle. */
static void export_and_create(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, 1);
    int64_t n = t->size, nnz = describe(a).nnz;
    nz_dense values = trial_dense(t, nnz, 1, 1), room = trial_packed(t, NZ_FLOAT32, nnz + 1, 2);
    nz_index_arrays to = {(nz_format)random_below(&t->seed, NZ_COO + 1), room.data,
                          nz_column(room, 1).data, .device = room.device};
    STEP(t, nz_sparse_export(t->ctx, a, &to, values));
    nz_format other = to.format == NZ_COO ? NZ_COO : to.format == NZ_CSR ? NZ_CSC : NZ_CSR;
    nz_indices in = {other, n, n, nnz, to.col, to.row, .device = room.device};
    STEP(t, nz_sparse_create(t->ctx, &in, values, &t->sparse[0]));
    in.symmetry = NZ_HERMITIAN, in.triangle = NZ_LOWER, in.ignore_other_triangle = true;
    STEP(t, nz_pattern_create(t->ctx, &in, &t->pattern));
    STEP(t, nz_sparse_on_pattern(t->ctx, t->pattern, values, NZ_BORROW, &t->sparse[1]));
    STEP(t, nz_sparse_copy(t->ctx, t->sparse[1], NZ_CPU, &t->sparse[2]));
    STEP(t, nz_sparse_transpose(t->ctx, t->sparse[2], NZ_OP_NONE, &t->sparse[3]));
}

static void convert(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size / 2, t->batch);
    nz_dense dense = trial_dense(t, t->size, t->size / 2, t->batch);
    STEP(t, nz_sparse_transpose(t->ctx, a, NZ_OP_ADJOINT, &t->sparse[0]));
    STEP(t, nz_sparse_convert(t->ctx, a, NZ_BSC, (nz_blocks){2, 3, false}, &t->sparse[1]));
    STEP(t, nz_sparse_convert(t->ctx, a, NZ_COO, (nz_blocks){0}, &t->sparse[2]));
    STEP(t, nz_sparse_to_dense(t->ctx, a, dense));
    STEP(t, nz_sparse_from_dense(t->ctx, dense, &t->sparse[3]));
    STEP(t, nz_sparse_diagonal(t->ctx, a, nz_row_range(nz_column(dense, 0), 0, dense.cols)));
}

static void write_and_read(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, 1);
    nz_dense dense = trial_dense(t, t->size, 40, 1);
    nz_read_options options = {.single_precision = nz_is_single(t->type)};
    const char *path = trial_path(t);
    STEP(t, nz_write_sparse(t->ctx, path, a));
    STEP(t, nz_read_sparse(t->ctx, &options, path, &t->sparse[0]));
    STEP(t, nz_write_dense(t->ctx, path, dense));
    STEP(t, nz_read_dense(t->ctx, &options, path, &t->dense));
    STEP(t, nz_read_sparse(t->ctx, &options, path, &t->sparse[1]));
}

static void multiply(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, t->batch);
    for (int cols = 1; cols <= 9; cols += 8) {
        nz_dense x = trial_dense(t, t->size, cols, t->batch);
        nz_product_options options = {.op_a = trial_op(t)};
        STEP(t, nz_multiply(t->ctx, &options, ALPHA, a, x, BETA, x));
        options.plan = true;
        STEP(t, nz_multiply(t->ctx, &options, ALPHA, a, x, BETA, x));
    }
}

/* The plans that hold values must follow them. */
static void change_values(trial *t)
{
    nz_sparse *a = trial_own_matrix(t, t->size, t->size, 1);
    nz_dense x = trial_dense(t, t->size, 2, 1), values = trial_dense(t, describe(a).entries, 1, 1);
    nz_product_options options = {.op_a = trial_op(t), .plan = true};
    STEP(t, nz_multiply(t->ctx, &options, ALPHA, a, x, BETA, x));
    STEP(t, nz_sparse_set_values(t->ctx, a, values));
    STEP(t, nz_multiply(t->ctx, &options, ALPHA, a, x, BETA, x));
    STEP(t, nz_multiply_sampled(t->ctx, &(nz_product_options){.plan = t->batch > 1}, ALPHA, x,
                                nz_transposed(x), BETA, a));
    STEP(t, nz_multiply(t->ctx, &options, ALPHA, a, x, BETA, x));
}

static void multiply_sparse(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size / 6, t->batch);
    const nz_sparse *d = trial_matrix(t, t->size, t->size, 1);
    nz_sparse **c = &t->sparse[0];
    int64_t nnz = 0;
    STEP(t, nz_sparse_multiply_count(t->ctx, NZ_OP_NONE, a, NZ_OP_ADJOINT, a, d, &nnz));
    STEP(t, nz_sparse_multiply(t->ctx, ALPHA, NZ_OP_NONE, a, NZ_OP_ADJOINT, a, BETA, d, c));
    STEP(t, nz_sparse_multiply_into(t->ctx, BETA, NZ_OP_NONE, a, NZ_OP_ADJOINT, a, BETA, d, *c));
    STEP(t, nz_sparse_multiply_into(t->ctx, BETA, NZ_OP_NONE, a, NZ_OP_ADJOINT, a, BETA, *c, *c));
    t->numbers[0] = (double)nnz;
}

static void add_sparse(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, t->batch);
    const nz_sparse *b = trial_matrix(t, t->size, t->size, 1);
    STEP(t, nz_sparse_add(t->ctx, ALPHA, a, BETA, b, &t->sparse[0]));
    STEP(t, nz_sparse_add_into(t->ctx, BETA, a, ALPHA, b, t->sparse[0]));
    STEP(t, nz_sparse_add_into(t->ctx, BETA, a, ALPHA, t->sparse[0], t->sparse[0]));
}

static void solve_triangular(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, t->batch);
    for (nz_triangle triangle = NZ_LOWER; triangle <= NZ_UPPER; triangle++) {
        nz_dense x = trial_dense(t, t->size, triangle == NZ_LOWER ? 1 : 5, t->batch);
        nz_triangular_options options = {triangle, .op = trial_op(t)};
        STEP(t, nz_triangular_solve(t->ctx, &options, ALPHA, a, x, x));
    }
}

static void dense_arithmetic(trial *t)
{
    nz_dense x = trial_dense(t, t->size, t->size / 2, t->batch), first = nz_member(x, 0);
    nz_dense y = trial_dense(t, t->size / 2, t->size / 2, 1);
    nz_scalar dot = {0}, entry = {0};
    double norm = 0, largest = 0;
    STEP(t, nz_dense_multiply(t->ctx, ALPHA, NZ_OP_NONE, x, NZ_OP_ADJOINT, y, BETA, x));
    STEP(t, nz_dense_add(t->ctx, ALPHA, nz_transposed(y), BETA, y, y));
    STEP(t, nz_dense_scale(t->ctx, BETA, x));
    STEP(t, nz_dense_fill(t->ctx, BETA, nz_column(x, 1)));
    STEP(t, nz_dense_combine(t->ctx, NZ_PRODUCT, nz_transposed(y), y, y));
    STEP(t, nz_dense_map(t->ctx, NZ_ABS, nz_transposed(y), y));
    STEP(t, nz_dense_extreme(t->ctx, nz_column(y, 0), NZ_LARGEST_MODULUS, &largest, NULL));
    STEP(t, nz_dense_set(t->ctx, first, 1, 2, ALPHA));
    STEP(t, nz_dense_get(t->ctx, first, 2, 2, &entry));
    STEP(t, nz_dense_dot(t->ctx, x, x, &dot));
    STEP(t, nz_dense_norm(t->ctx, x, NZ_NORM_TWO, &norm));
    t->numbers[0] = entry.re, t->numbers[1] = dot.re, t->numbers[2] = norm, t->numbers[3] = largest;
}

static void dense_storage(trial *t)
{
    nz_dense x = trial_dense(t, t->size, t->size, 1);
    STEP(t, nz_dense_create(t->ctx, test_device(), t->type, t->size, t->size, &t->dense));
    STEP(t, nz_dense_copy(t->ctx, x, t->dense));
    STEP(t, nz_dense_copy(t->ctx, nz_transposed(t->dense), t->dense));
    STEP(t, nz_sparse_create_full(t->ctx, t->dense, &t->sparse[0]));
    STEP(t, nz_sparse_set_full(t->ctx, t->sparse[0], x));
    STEP(t, nz_dense_resize(t->ctx, &t->dense, t->size + 2));
}

static void index_sets(trial *t)
{
    nz_sparse *a = trial_own_matrix(t, t->size, t->size, 1);
    nz_dense x = trial_dense(t, t->size, 3, 1), few = nz_submatrix(x, 0, 1, 3, 1);
    const int32_t chosen[] = {2, 0, 1};
    int64_t read[3] = {0};
    STEP(t, nz_index_set_create(t->ctx, NZ_CPU, NZ_INT32, 3, chosen, &t->sets[0]));
    STEP(t, nz_index_set_read(t->ctx, t->sets[0], read));
    STEP(t, nz_dense_copy_rows(t->ctx, nz_row_range(x, 1, 3), NULL, x, t->sets[0]));
    STEP(t, nz_sparse_set_entries(t->ctx, a, t->sets[0], few, NULL));
    STEP(t, nz_dense_fill(t->ctx, nz_real(0), few));
    STEP(t, nz_index_set_split(t->ctx, nz_column(x, 1), &t->sets[1], &t->sets[2]));
    t->numbers[0] = (double)read[0], t->numbers[1] = (double)nz_index_set_size(t->sets[1]);
}

static void locate(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, 1);
    int64_t count = describe(a).entries, *row = calloc(3 * count, sizeof *row);
    STEP(t, nz_pattern_locate(t->ctx, nz_sparse_pattern(a), row, row + count, row + 2 * count));
    for (int64_t k = 0; k < 3 * count; k++)
        t->numbers[k / count] += (double)(row[k] * (k % 5));
    free(row);
}

static void match(trial *t)
{
    static const int32_t row[] = {1, 0, 1}, col[] = {0, 1, 0};
    const nz_indices indices = {NZ_COO, 2, 2, 3, row, col, .base = 0};
    bool matches = false;
    STEP(t, nz_pattern_create(t->ctx, &indices, &t->pattern));
    STEP(t, nz_pattern_matches(t->ctx, t->pattern, &indices, &matches));
    t->numbers[0] = matches;
}

static void multiply_once(trial *t)
{
    static const int32_t row[] = {1, 0, 1}, col[] = {0, 1, 0};
    const nz_indices indices = {NZ_COO, 2, 2, 3, row, col, .base = 0};
    nz_dense values = trial_dense(t, 3, 1, 1), x = trial_dense(t, 2, 3, 1);
    STEP(t, nz_multiply_once(t->ctx, NULL, ALPHA, &indices, values, x, BETA, x));
    nz_product_options planned = {.plan = true};
    STEP(t, nz_multiply_once(t->ctx, &planned, ALPHA, &indices, values, x, BETA, x));
}

static void mask(trial *t)
{
    static const uint8_t skip[] = {0, 1, 0};
    const nz_sparse *a = trial_matrix(t, t->size, t->size, 3);
    nz_dense x = trial_dense(t, t->size, 2, 3), y = trial_dense(t, t->size, 2, 3);
    STEP(t, nz_context_set_mask(t->ctx, NZ_CPU, 3, skip));
    STEP(t, nz_dense_copy(t->ctx, y, x));
    STEP(t, nz_multiply(t->ctx, NULL, ALPHA, a, x, BETA, x));
    STEP(t, nz_dense_scale(t->ctx, BETA, x));
    STEP(t, nz_sparse_add(t->ctx, ALPHA, a, BETA, a, &t->sparse[0]));
}

const operation matrix_operations[] = {
    OPERATION(export_and_create),
    OPERATION(convert),
    OPERATION(write_and_read),
    OPERATION(multiply),
    OPERATION(multiply_once),
    OPERATION(change_values),
    OPERATION(multiply_sparse),
    OPERATION(add_sparse),
    OPERATION(solve_triangular),
    OPERATION(dense_arithmetic),
    OPERATION(dense_storage),
    OPERATION(index_sets),
    OPERATION(locate),
    OPERATION(match),
    OPERATION(mask),
    {0},
};
