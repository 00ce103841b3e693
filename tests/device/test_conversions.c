/* Conversions among formats, for random matrices of every type, against their dense twins. */
#include "core/scalar.h"
#include "support/budget.h"
#include "support/operands.h"
#include "support/rows.h"

#include <stdlib.h>
#include <string.h>

static test_sparse any_sparse(nz_context *ctx, uint64_t *seed)
{
    sparse_recipe recipe = {.type = random_type(seed, true), .density = 0.2, .any_symmetry = true};
    recipe.rows = random_size(seed, 40);
    recipe.cols = random_below(seed, 3) ? random_size(seed, 80) : recipe.rows;
    recipe.batch = random_below(seed, 3) ? 1 : 3;
    recipe.own_patterns = recipe.batch > 1 && random_below(seed, 2);
    return random_sparse(ctx, seed, recipe);
}

static size_t places_in(const reference *r)
{
    return (size_t)(r->rows * r->cols * r->batch);
}

static void assert_holds(nz_context *ctx, const nz_sparse *a, const reference *wanted)
{
    reference got = read_sparse(ctx, a);
    assert_close(&got, wanted, NZ_FLOAT64);
    assert_memory_equal(got.stored, wanted->stored, places_in(wanted));
    reference_free(&got);
}

static void for_random_matrices(void (*check)(nz_context *, uint64_t *, test_sparse *))
{
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 2;
    for (int round = 0; round < test_samples(120, 500); round++) {
        test_sparse a = any_sparse(ctx, &seed);
        check(ctx, &seed, &a);
        test_sparse_redraw(ctx, &seed, &a);
        check(ctx, &seed, &a);
        test_sparse_free(&a);
    }
    test_context_close(ctx);
}

static void check_transpose(nz_context *ctx, uint64_t *seed, test_sparse *a)
{
    nz_op op = (nz_op)random_below(seed, 3);
    nz_sparse *made = NULL;
    reference wanted = reference_op(&a->twin, op);
    assert_ok(ctx, nz_sparse_transpose(ctx, a->matrix, op, &made));
    assert_holds(ctx, made, &wanted);
    reference_free(&wanted);
    nz_sparse_destroy(made);
}

static int32_t random_divisor(uint64_t *seed, int64_t size)
{
    int32_t divisor = 1 + (int32_t)random_below(seed, 8);
    while (size % divisor)
        divisor--;
    return divisor;
}

/* Stores every entry of a block that holds one. */
static void fill_blocks(reference *r, nz_blocks blocks)
{
    for (int pass = 0; pass < 2; pass++)
        for (size_t k = 0; k < places_in(r); k++) {
            size_t corner = k - k % r->cols % blocks.cols - k / r->cols % blocks.rows * r->cols;
            r->stored[pass ? k : corner] |= r->stored[pass ? corner : k];
        }
}

/* The caller's arrays, on a device of the test's choice. */
typedef struct {
    nz_index_arrays to;
    nz_dense storage;
    test_dense values;
    int64_t batch_start[4];
} exported;

static void export(nz_context *ctx, uint64_t *seed, const nz_sparse *a, exported *out)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(a));
    nz_dense values = nz_sparse_values(a);
    int64_t room = info.nnz + (info.rows + info.cols + 1) * info.batch;
    out->to.device = random_below(seed, 4) ? nz_context_device(ctx) : NZ_CPU;
    out->to.index_type = (nz_index_type)random_below(seed, 2);
    out->to.base = (int)random_below(seed, 2);
    out->to.batch_start = out->batch_start;
    assert_ok(ctx, nz_dense_create(ctx, out->to.device, NZ_FLOAT64, room, 2, &out->storage));
    out->to.row = nz_column(out->storage, 0).data;
    out->to.col = nz_column(out->storage, 1).data;
    out->values = random_dense(ctx, seed, values.type, info.nnz, 1, values.batch);
    assert_ok(ctx, nz_sparse_export(ctx, a, &out->to, out->values.view));
}

/* What was written makes the same matrix again, and is in the order of the converted one. */
static void check_export(nz_context *ctx, uint64_t *seed, const nz_sparse *a,
                         const nz_sparse *converted, nz_format format, const reference *wanted)
{
    nz_pattern_info info = nz_pattern_describe(nz_sparse_pattern(converted));
    exported e = {.to = {.format = format, .column_major_blocks = info.blocks.column_major}};
    export(ctx, seed, a, &e);
    nz_indices in = {format,
                     info.rows,
                     info.cols,
                     info.nnz / info.blocks.rows / info.blocks.cols,
                     e.to.row,
                     e.to.col,
                     e.to.index_type,
                     e.to.base,
                     e.to.device,
                     .blocks = info.blocks,
                     .batch = info.batch,
                     .batch_start = e.batch_start};
    nz_sparse *again = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &in, e.values.view, &again));
    assert_holds(ctx, again, wanted);
    reference written = read_dense(ctx, e.values.view);
    reference held = read_dense(ctx, nz_sparse_values(converted));
    assert_close(&written, &held, NZ_FLOAT64);
    reference_free(&written);
    reference_free(&held);
    nz_sparse_destroy(again);
    nz_dense_destroy(&e.storage);
    test_dense_free(&e.values);
}

static void check_conversion(nz_context *ctx, uint64_t *seed, test_sparse *a)
{
    nz_format format = (nz_format)random_below(seed, NZ_BSC + 1);
    nz_blocks blocks = {1, 1, random_below(seed, 2)};
    nz_blocks own = nz_pattern_describe(nz_sparse_pattern(a->matrix)).blocks;
    bool reblocked = format >= NZ_BSR && random_below(seed, 2);
    if (format >= NZ_BSR) {
        blocks.rows = reblocked ? random_divisor(seed, a->twin.rows) : own.rows;
        blocks.cols = reblocked ? random_divisor(seed, a->twin.cols) : own.cols;
    }
    reference wanted = reference_op(&a->twin, NZ_OP_NONE);
    fill_blocks(&wanted, blocks);
    nz_sparse *made = NULL;
    assert_ok(ctx, nz_sparse_convert(ctx, a->matrix, format, blocks, &made));
    assert_holds(ctx, made, &wanted);
    check_export(ctx, seed, reblocked ? made : a->matrix, made, format, &wanted);
    reference_free(&wanted);
    nz_sparse_destroy(made);
}

static void check_dense(nz_context *ctx, uint64_t *seed, test_sparse *a)
{
    test_dense dense =
        random_dense(ctx, seed, a->recipe.type, a->twin.rows, a->twin.cols, a->twin.batch);
    assert_ok(ctx, nz_sparse_to_dense(ctx, a->matrix, dense.view));
    reference got = read_dense(ctx, dense.view);
    assert_close(&got, &a->twin, NZ_FLOAT64);
    for (size_t k = 0; k < places_in(&got); k++)
        got.stored[k] = got.values[k] != 0;
    nz_sparse *made = NULL;
    assert_ok(ctx, nz_sparse_from_dense(ctx, dense.view, &made));
    assert_holds(ctx, made, &got);
    nz_sparse_destroy(made);
    reference_free(&got);
    test_dense_free(&dense);
}

static void transposes_match(void **state)
{
    (void)state;
    for_random_matrices(check_transpose);
}

static void conversions_and_exports_match(void **state)
{
    (void)state;
    for_random_matrices(check_conversion);
}

static void dense_round_trips_match(void **state)
{
    (void)state;
    for_random_matrices(check_dense);
}

/* A value that every type holds exactly. */
static double tag_of(int64_t i, int64_t j)
{
    return (double)((7 * i + 3 * j) % 251);
}

static nz_sparse *tagged_on_device(nz_context *ctx, plain_rows *a, nz_type type)
{
    const int64_t entries = a->start[a->rows];
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++)
            a->value[p] = tag_of(i, a->col[p]);
    nz_dense start = placed_indices(ctx, test_device(), a->start, a->rows + 1),
             col = placed_indices(ctx, test_device(), a->col, entries), values;
    nz_indices indices = {NZ_CSR,     a->rows,  a->cols,  entries,
                          start.data, col.data, NZ_INT64, .device = test_device()};
    nz_sparse *made = NULL;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), type, entries, 1, &values));
    assert_ok(ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, entries, a->value), values));
    assert_ok(ctx, nz_sparse_create(ctx, &indices, values, &made));
    nz_dense_destroy(&start);
    nz_dense_destroy(&col);
    nz_dense_destroy(&values);
    return made;
}

/* Walks the rows with a cursor in each of the exported columns. */
static void check_columns(nz_context *ctx, plain_rows *a, nz_type type)
{
    const int64_t entries = a->start[a->rows], places = a->cols + 1 + entries;
    nz_sparse *matrix = tagged_on_device(ctx, a, type);
    nz_dense indices, values;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT32, places, 1, &indices));
    assert_ok(ctx, nz_dense_create(ctx, test_device(), type, entries, 1, &values));
    nz_index_arrays to = {NZ_CSC, (int32_t *)indices.data + a->cols + 1, indices.data,
                          .device = test_device()};
    assert_ok(ctx, nz_sparse_export(ctx, matrix, &to, values));
    if (test_device() == NZ_CUDA) {
        const int64_t before = test_allocations(ctx);
        assert_ok(ctx, nz_sparse_export(ctx, matrix, &to, values));
        assert_int_equal(test_allocations(ctx), before);
    }
    int32_t *cursor = calloc(places, sizeof *cursor), *row = cursor + a->cols + 1;
    assert_ok(ctx, nz_dense_copy(ctx, indices, nz_vector(NZ_CPU, NZ_FLOAT32, places, cursor)));
    assert_true(cursor[0] == 0 && cursor[a->cols] == entries);
    reference got = read_dense(ctx, values);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++) {
            const int32_t q = cursor[a->col[p]]++;
            assert_true(q < entries && row[q] == i && got.values[q] == tag_of(i, a->col[p]));
        }
    reference_free(&got);
    free(cursor);
    nz_dense_destroy(&indices);
    nz_dense_destroy(&values);
    nz_sparse_destroy(matrix);
}

static plain_rows tridiagonal(int64_t n)
{
    plain_rows a = rows_create(n, n, 3 * n);
    for (int64_t i = 0, p = 0; i < n; a.start[++i] = p)
        for (int64_t j = NZ_MAX(i - 1, 0); j < NZ_MIN(i + 2, n); j++)
            a.col[p++] = j;
    return a;
}

/* A GPU takes one to three passes over many tiles, or none for a symmetric pattern. The last
 * pattern looks symmetric until its last row. */
static void large_matrices_transpose(void **state)
{
    (void)state;
    const int64_t rows = test_is_brief() ? 1500 : 40000;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 5;
    plain_rows matrices[] = {
        uneven_rows(&seed, rows, 200, 0, 8), uneven_rows(&seed, rows, rows, 50, 8),
        uneven_rows(&seed, rows, 70000, 0, 8), tridiagonal(3 * rows), tridiagonal(3 * rows)};
    matrices[4].col[matrices[4].start[3 * rows - 1]] = 0;
    for (int k = 0; k < 10; k++)
        check_columns(ctx, &matrices[k % 5], (nz_type)(k % 6));
    for (int k = 0; k < 5; k++)
        rows_free(&matrices[k]);
    test_context_close(ctx);
}

/* The same entries, as sorted coordinates. */
static nz_sparse *as_coordinates(nz_context *ctx, const plain_rows *a)
{
    const int64_t entries = a->start[a->rows];
    int64_t *row = malloc(entries * sizeof *row);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++)
            row[p] = i;
    const nz_indices indices = {
        NZ_COO, a->rows, a->cols, entries, row, a->col, .index_type = NZ_INT64};
    nz_sparse *made = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &indices, nz_vector(NZ_CPU, NZ_FLOAT64, entries, a->value),
                                    &made));
    free(row);
    return made;
}

/* With zeros in the rest of each block that has an entry. */
static plain_rows filled_up(const plain_rows *a, nz_blocks blocks)
{
    plain_rows full = rows_create(a->rows, a->cols, a->start[a->rows] * blocks.rows * blocks.cols);
    int64_t *touched = calloc(a->cols, sizeof *touched); /* by the row of blocks that ends there */
    for (int64_t i = 0, q = 0; i < a->rows; full.start[++i] = q) {
        const int64_t past = (i / blocks.rows + 1) * blocks.rows;
        for (int64_t p = a->start[i]; p < a->start[past]; p++)
            touched[a->col[p] / blocks.cols] = past;
        for (int64_t block = 0, p = a->start[i]; block < a->cols / blocks.cols; block++)
            for (int k = 0; k < blocks.cols && touched[block] == past; k++, q++) {
                full.col[q] = block * blocks.cols + k;
                if (p < a->start[i + 1] && a->col[p] == full.col[q])
                    full.value[q] = a->value[p++];
            }
    }
    free(touched);
    return full;
}

/* Threads cut these within rows. */
static void large_matrices_pass_through_blocks(void **state)
{
    (void)state;
    static const nz_blocks shapes[] = {{2, 2, false}, {3, 3, true}, {4, 5, false}};
    const int64_t n = test_is_brief() ? 600 : 3000;
    nz_context *ctx = test_context(&(nz_context_options){.threads = 3});
    uint64_t seed = 6;
    for (int k = 0; k < 3; k++) {
        plain_rows a = uneven_rows(&seed, n, n, k * 20, 8);
        nz_sparse *given = as_coordinates(ctx, &a), *blocks = NULL, *filled = NULL;
        assert_rows(ctx, given, &a);
        assert_ok(ctx, nz_sparse_convert(ctx, given, NZ_BSR, shapes[k], &blocks));
        assert_ok(ctx, nz_sparse_convert(ctx, blocks, NZ_CSR, (nz_blocks){0}, &filled));
        plain_rows wanted = filled_up(&a, shapes[k]);
        assert_rows(ctx, filled, &wanted);
        DESTROY_ALL(given, blocks, filled);
        rows_free(&a);
        rows_free(&wanted);
    }
    test_context_close(ctx);
}

static void bad_requests_leave_outputs_alone(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    const float numbers[6] = {1, 0, 2, 3, 0, 4};
    float out[8] = {0};
    int32_t indices[4] = {0};
    nz_sparse *a = NULL, *made = NULL;
    assert_ok(ctx, nz_sparse_from_dense(ctx, nz_row_major(NZ_CPU, NZ_FLOAT32, 2, 3, numbers), &a));
    nz_index_arrays to = {.format = NZ_COO, .row = indices};
    nz_dense values = nz_vector(NZ_CPU, NZ_FLOAT32, 4, out);
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_export(ctx, a, &to, nz_row_range(values, 0, 3)));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_export(ctx, a, &to, nz_batch(values, 2, 4)));
    assert_status(ctx, NZ_ERR_TYPE,
                  nz_sparse_export(ctx, a, &to, nz_vector(NZ_CPU, NZ_FLOAT16, 4, out)));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_to_dense(ctx, a, values));
    assert_status(ctx, NZ_ERR_SHAPE, nz_sparse_set_values(ctx, a, nz_batch(values, 2, 4)));
    assert_status(ctx, NZ_ERR_SHAPE,
                  nz_sparse_convert(ctx, a, NZ_BSR, (nz_blocks){2, 2, 0}, &made));
    assert_status(ctx, NZ_ERR_INVALID, nz_sparse_convert(ctx, a, 9, (nz_blocks){0}, &made));
    assert_status(ctx, NZ_ERR_INVALID, nz_sparse_transpose(ctx, a, 9, &made));
    assert_null(made);
    assert_memory_equal(out, (float[8]){0}, sizeof out);
    assert_memory_equal(indices, (int32_t[4]){0}, sizeof indices);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

static void solvers_refuse_what_they_cannot_take(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    const double ones[2] = {1, 1};
    nz_dense one = nz_vector(NZ_CPU, NZ_FLOAT64, 1, ones);
    nz_dense inputs[] = {nz_vector(NZ_CPU, NZ_BFLOAT16, 1, ones), nz_batch(one, 2, 1)};
    nz_solver *solver = NULL;
    assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
    for (int k = 0; k < 2; k++) {
        nz_sparse *a = NULL;
        assert_ok(ctx, nz_sparse_from_dense(ctx, inputs[k], &a));
        assert_status(ctx, k ? NZ_ERR_SHAPE : NZ_ERR_TYPE, nz_factor(ctx, solver, a));
        assert_non_null(strstr(nz_context_message(ctx), k ? "batch" : "bfloat16"));
        nz_sparse_destroy(a);
    }
    nz_solver_destroy(solver);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transposes_match),
        cmocka_unit_test(conversions_and_exports_match),
        cmocka_unit_test(dense_round_trips_match),
        cmocka_unit_test(large_matrices_transpose),
        cmocka_unit_test(large_matrices_pass_through_blocks),
        cmocka_unit_test(bad_requests_leave_outputs_alone),
        cmocka_unit_test(solvers_refuse_what_they_cannot_take),
    };
    return RUN_TESTS(tests);
}
