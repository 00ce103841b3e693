/* Planned products of matrices with the structures that plans look for, against plain sums. */
#include "core/scalar.h"
#include "support/operands.h"
#include "support/rows.h"

#include <math.h>
#include <stdlib.h>

static const nz_product_options planned = {.plan = true};

/* Plans are chosen by the work for each processor, of which the shim has one. */
static bool fills_a_card(void)
{
    return test_device() == NZ_CUDA && !test_on_shim() && !test_is_brief();
}

/* Each row has a random share of `window` columns, which move on slowly. Rows 64 to 129 are empty.
 */
static plain_rows pruned(uint64_t *seed, int rows, int window, double density)
{
    plain_rows a = rows_create(rows, window + rows / 8, (int64_t)rows * window);
    for (int i = 0, p = 0; i < rows; a.start[++i] = p)
        for (int j = 0; j < window && (i < 64 || i >= 130); j++)
            if (random_uniform(seed, 0, 1) < density)
                a.col[p++] = i / 8 + j;
    return a;
}

/* Entries anywhere, except that one row in 50 is empty and one is full. */
static plain_rows scattered(uint64_t *seed, int rows, int cols, double density)
{
    plain_rows a = rows_create(rows, cols, (int64_t)rows * cols);
    for (int i = 0, p = 0; i < rows; a.start[++i] = p)
        for (int j = 0; j < cols && i % 50 != 7; j++)
            if (i % 50 == 20 || random_uniform(seed, 0, 1) < density)
                a.col[p++] = j;
    return a;
}

/* Rows of all lengths, from none to thousands, whose entries favour every 64th column. */
static plain_rows power_law(uint64_t *seed, int rows, int cols)
{
    enum { LONGEST = 3000 };
    int64_t *lengths = calloc(rows, sizeof *lengths), entries = 0;
    for (int i = 0; i < rows; i++)
        entries += lengths[i] = (int64_t)fmin(6 / random_uniform(seed, 1e-4, 1) - 5, LONGEST);
    plain_rows a = rows_create(rows, cols, entries);
    for (int i = 0, p = 0; i < rows; a.start[++i] = p)
        for (int64_t k = 0; k < lengths[i] - 1; k++) {
            int64_t room = cols / lengths[i], j = k * room + random_below(seed, room);
            a.col[p++] = j - j % 64 >= k * room ? j - j % 64 : j;
        }
    free(lengths);
    return a;
}

/* A matrix on the pattern of `a`, which gets the same values. */
static nz_sparse *with_random_values(nz_context *ctx, uint64_t *seed, plain_rows *a, nz_type type)
{
    const int64_t entries = a->start[a->rows];
    for (int64_t p = 0; p < entries; p++)
        a->value[p] = random_uniform(seed, -1, 1);
    nz_dense values, host = nz_vector(NZ_CPU, NZ_FLOAT64, entries, a->value);
    assert_ok(ctx, nz_dense_create(ctx, test_device(), type, entries, 1, &values));
    assert_ok(ctx, nz_dense_copy(ctx, host, values));
    if (type != NZ_COMPLEX128)
        assert_ok(ctx, nz_dense_copy(ctx, values, host));
    nz_sparse *pattern = sparse_of_rows(ctx, a), *matrix = NULL;
    assert_ok(ctx, nz_sparse_on_pattern(ctx, nz_sparse_pattern(pattern), values, NZ_COPY, &matrix));
    nz_sparse_destroy(pattern);
    nz_dense_destroy(&values);
    return matrix;
}

/* With one infinite entry. Floats use all their bits, to show a product that drops some. */
static test_dense random_factor(nz_context *ctx, uint64_t *seed, nz_type type, int64_t rows,
                                int64_t cols, int64_t batch)
{
    test_dense x = random_dense(ctx, seed, type, rows, cols, batch);
    for (int64_t k = 0; type == NZ_FLOAT32 && k < batch * rows * cols; k++)
        x.twin.values[k] = (float)random_uniform(seed, -1, 1);
    if (!nz_is_complex(type))
        x.twin.values[random_below(seed, rows * cols)] = INFINITY;
    test_dense_update(ctx, &x);
    return x;
}

/* Infinities must agree exactly, and are then left out of the comparison. Frees both. */
static void assert_agree(reference *got, reference *wanted, nz_type type)
{
    for (int64_t k = 0; k < wanted->batch * wanted->rows * wanted->cols; k++) {
        double is = creal(got->values[k]), should = creal(wanted->values[k]);
        if (isfinite(should))
            continue;
        if (isnan(should) ? !isnan(is) : is != should)
            fail_msg("entry %ld of %ld by %ld: %g should be %g", k, got->rows, got->cols, is,
                     should);
        got->values[k] = wanted->values[k] = 0;
    }
    assert_close(got, wanted, type);
    reference_free(got);
    reference_free(wanted);
}

/* `matrix` has the entries of `a`. */
static void check_matrix(nz_context *ctx, uint64_t *seed, const nz_sparse *matrix,
                         const plain_rows *a, nz_type type, int64_t width, int64_t batch, bool plan)
{
    const nz_product_options options = {.plan = plan};
    test_dense b = random_factor(ctx, seed, type, a->cols, width, batch);
    test_dense c = random_dense(ctx, seed, type, a->rows, width, batch);
    assert_ok(ctx, nz_multiply(ctx, &options, nz_real(-1), matrix, b.view, nz_real(1), c.view));
    reference got = read_dense(ctx, c.view), wanted = reference_op(&c.twin, NZ_OP_NONE);
    for (int64_t row = 0; row < batch * a->rows; row++) {
        const int64_t member = row / a->rows, i = row % a->rows;
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++) {
            const double complex *x = b.twin.values + reference_at(&b.twin, member, a->col[p], 0);
            for (int64_t k = 0; k < width; k++)
                wanted.values[row * width + k] -= a->value[p] * x[k];
        }
    }
    assert_agree(&got, &wanted, type);
    test_dense_free(&b);
    test_dense_free(&c);
}

static void check_product(uint64_t *seed, plain_rows *a, nz_type type, int64_t width, int64_t batch)
{
    nz_context *ctx = test_context(NULL);
    nz_sparse *matrix =
        with_random_values(ctx, seed, a, nz_is_complex(type) && width == 1 ? NZ_FLOAT64 : type);
    check_matrix(ctx, seed, matrix, a, type, width, batch, true);
    if (width == 1)
        check_matrix(ctx, seed, matrix, a, type, width, batch, false);
    nz_sparse_destroy(matrix);
    test_context_close(ctx);
}

static void check_sampled(uint64_t *seed, plain_rows *a, nz_type type, int64_t width)
{
    const nz_product_options outer = {.op_b = NZ_OP_ADJOINT, .plan = true};
    nz_context *ctx = test_context(NULL);
    nz_sparse *c = with_random_values(ctx, seed, a, type);
    test_dense u = random_factor(ctx, seed, type, a->rows, width, 1);
    test_dense v = random_factor(ctx, seed, type, a->cols, width, 1);
    assert_ok(ctx, nz_multiply_sampled(ctx, &outer, nz_real(1), u.view, v.view, nz_real(2), c));
    reference got = read_dense(ctx, nz_sparse_values(c));
    reference wanted = reference_create(got.rows, 1, 1);
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t p = a->start[i]; p < a->start[i + 1]; p++) {
            const double complex *left = &u.twin.values[i * width];
            const double complex *right = &v.twin.values[a->col[p] * width];
            double complex sum = 2 * a->value[p];
            for (int64_t k = 0; k < width; k++) /* infinity times an imaginary 0 would be NaN */
                sum += nz_is_complex(type) ? left[k] * conj(right[k])
                                           : creal(left[k]) * creal(right[k]);
            wanted.values[p] = sum;
        }
    assert_agree(&got, &wanted, type);
    test_dense_free(&u);
    test_dense_free(&v);
    nz_sparse_destroy(c);
    test_context_close(ctx);
}

static void rows_that_share_columns(void **state)
{
    (void)state;
    static const nz_type types[] = {NZ_FLOAT32, NZ_BFLOAT16, NZ_FLOAT16};
    static const int widths[] = {32, 64, 128, 137, 102};
    const int rows = fills_a_card() ? 34003 : 275;
    uint64_t seed = 1;
    plain_rows matrices[] = {lattice(5, 5, rows / 25), pruned(&seed, rows, 70, 0.75),
                             pruned(&seed, rows, 100, 0.4)};
    for (int k = 0; k < 9; k++) {
        plain_rows *a = &matrices[k / 3];
        check_product(&seed, a, types[k % 3], widths[(k + 2) % 5], 1 + (k % 5 == 3));
        check_sampled(&seed, a, types[k % 3], widths[(k + 1) % 5]);
    }
    for (int k = 0; k < 3; k++) {
        check_product(&seed, &matrices[k], NZ_FLOAT64, 5 + 3 * k, 1 + k % 2);
        rows_free(&matrices[k]);
    }
}

/* Rows of up to a thousand entries, which fill anything from a tenth of a sheet to all of it. */
static void nearly_dense_matrices(void **state)
{
    (void)state;
    static const nz_type types[] = {NZ_BFLOAT16, NZ_FLOAT16, NZ_FLOAT32, NZ_FLOAT64};
    static const int widths[] = {64, 137, 48, 72};
    const int rows = fills_a_card() ? 9001 : 203;
    uint64_t seed = 5;
    plain_rows matrices[] = {scattered(&seed, rows, 1500, 0.15), scattered(&seed, rows, 513, 0.9)};
    for (int k = 0; k < 4; k++) {
        check_product(&seed, &matrices[k / 2], types[k % 2], widths[k], 1 + (k == 2));
        check_sampled(&seed, &matrices[k % 2], types[k], widths[(k + 2) % 4]);
    }
    check_sampled(&seed, &matrices[0], NZ_COMPLEX128, 19);
    rows_free(&matrices[0]);
    rows_free(&matrices[1]);
}

static void large_lattices(void **state)
{
    (void)state;
    uint64_t seed = 2;
    plain_rows flat = lattice(190, 181, 1), solid = lattice(33, 35, 30);
    check_product(&seed, &flat, NZ_FLOAT64, 8, 1);
    if (!test_on_shim()) {
        check_product(&seed, &solid, NZ_FLOAT32, 96, 1);
        check_sampled(&seed, &solid, NZ_BFLOAT16, 32);
    }
    check_product(&seed, &solid, NZ_FLOAT64, 1, 1);
    rows_free(&flat);
    rows_free(&solid);
}

static void graphs_with_hubs(void **state)
{
    (void)state;
    uint64_t seed = 3;
    const int rows = fills_a_card() ? 150000 : 2000;
    plain_rows a = power_law(&seed, rows, 1 << 17), narrow = power_law(&seed, rows, 4000);
    check_product(&seed, &a, NZ_FLOAT32, 1, 2);
    check_product(&seed, &a, NZ_COMPLEX128, 1, 1);
    check_product(&seed, &a, NZ_BFLOAT16, 1, 1);
    check_product(&seed, &narrow, NZ_FLOAT32, 70, 1);
    check_product(&seed, &narrow, NZ_COMPLEX128, 16, 2);
    rows_free(&a);
    rows_free(&narrow);
}

/* Gives each cell a block of random numbers, which go to `values` in the blocks' own order. */
static plain_rows spelled_out(uint64_t *seed, const plain_rows *cells, nz_blocks blocks,
                              double *values)
{
    const int64_t size = (int64_t)blocks.rows * blocks.cols;
    plain_rows a = rows_create(cells->rows * blocks.rows, cells->cols * blocks.cols,
                               cells->start[cells->rows] * size);
    for (int64_t i = 0, p = 0; i < a.rows; a.start[++i] = p)
        for (int64_t k = cells->start[i / blocks.rows]; k < cells->start[i / blocks.rows + 1]; k++)
            for (int64_t r = i % blocks.rows, c = 0; c < blocks.cols; c++, p++) {
                a.col[p] = cells->col[k] * blocks.cols + c;
                a.value[p] = (double)(random_below(seed, 64) - 32) / 32;
                values[k * size + (blocks.column_major ? c * blocks.rows + r
                                                       : r * blocks.cols + c)] = a.value[p];
            }
    return a;
}

static void many_blocks_times_a_vector(void **state)
{
    (void)state;
    static const nz_blocks shapes[] = {{3, 3, false}, {2, 5, true}, {4, 1, false}, {1, 3, true}};
    static const nz_type types[] = {NZ_FLOAT64, NZ_FLOAT32, NZ_COMPLEX128, NZ_BFLOAT16};
    uint64_t seed = 4;
    nz_context *ctx = test_context(NULL);
    plain_rows cells = pruned(&seed, fills_a_card() ? 40000 : 500, 40, 0.3);
    for (int k = 0; k < 4; k++) {
        const int64_t count = cells.start[cells.rows] * shapes[k].rows * shapes[k].cols;
        double *host = calloc(count, sizeof *host);
        plain_rows a = spelled_out(&seed, &cells, shapes[k], host);
        const nz_indices indices = {NZ_BSR,
                                    a.rows,
                                    a.cols,
                                    cells.start[cells.rows],
                                    cells.start,
                                    cells.col,
                                    .index_type = NZ_INT64,
                                    .blocks = shapes[k]};
        nz_dense values;
        nz_sparse *matrix = NULL;
        assert_ok(ctx, nz_dense_create(ctx, test_device(), types[k], count, 1, &values));
        assert_ok(ctx, nz_dense_copy(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, count, host), values));
        assert_ok(ctx, nz_sparse_create(ctx, &indices, values, &matrix));
        check_matrix(ctx, &seed, matrix, &a, types[k], 1, 1, true);
        nz_sparse_destroy(matrix);
        nz_dense_destroy(&values);
        rows_free(&a);
        free(host);
    }
    rows_free(&cells);
    test_context_close(ctx);
}

static size_t bytes_held(nz_context *ctx)
{
    nz_context_trim(ctx);
    return nz_context_memory(ctx, test_device()).bytes;
}

/* Spelled out as scalars, the blocks would take several times as much as their values. */
static void blocks_are_used_in_place(void **state)
{
    (void)state;
    enum { SIDE = 4, POINTS = 6 * 6 * 6, ROWS = SIDE * POINTS };
    const nz_scalar one = nz_real(1), zero = nz_real(0);
    const nz_triangular_options lower = {NZ_LOWER, .unit_diagonal = true};
    nz_context *ctx = test_context(NULL);
    plain_rows cells = lattice(6, 6, 6);
    nz_indices indices = {NZ_BSR,
                          ROWS,
                          ROWS,
                          cells.start[POINTS],
                          cells.start,
                          cells.col,
                          .index_type = NZ_INT64,
                          .blocks = {SIDE, SIDE}};
    nz_dense values, x, y;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT32, indices.entries * SIDE * SIDE, 1,
                                   &values));
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT32, ROWS, 1, &x));
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT32, ROWS, 1, &y));
    nz_sparse *a = NULL, *sum = NULL, *square = NULL;
    assert_ok(ctx, nz_sparse_create(ctx, &indices, values, &a));

    const size_t before = bytes_held(ctx);
    assert_ok(ctx, nz_multiply(ctx, &planned, one, a, x, zero, y));
    assert_ok(ctx, nz_triangular_solve(ctx, &lower, one, a, x, y));
    assert_ok(ctx, nz_sparse_add(ctx, one, a, one, a, &sum));
    assert_ok(ctx, nz_sparse_multiply(ctx, one, NZ_OP_NONE, a, NZ_OP_NONE, a, zero, NULL, &square));
    DESTROY_ALL(sum, square);
    assert_true(bytes_held(ctx) - before < values.rows * sizeof(float) / 2);

    nz_sparse_destroy(a);
    nz_dense_destroy(&values);
    nz_dense_destroy(&x);
    nz_dense_destroy(&y);
    rows_free(&cells);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_that_share_columns),  cmocka_unit_test(large_lattices),
        cmocka_unit_test(graphs_with_hubs),         cmocka_unit_test(many_blocks_times_a_vector),
        cmocka_unit_test(blocks_are_used_in_place), cmocka_unit_test(nearly_dense_matrices),
    };
    return RUN_TESTS(tests);
}
