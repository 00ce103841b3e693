/* Triangular solves. */
#include "core/scalar.h"
#include "support/budget.h"
#include "support/operands.h"
#include "support/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const nz_scalar ONE = {1, 0};

typedef struct {
    nz_type type;
    nz_triangular_options options;
    nz_scalar alpha;
    test_sparse a;
    test_dense b, x;
} problem;

static problem draw_problem(nz_context *ctx, uint64_t *seed, int64_t most)
{
    problem p = {.type = random_type(seed, false)};
    p.options.triangle = random_below(seed, 2) ? NZ_LOWER : NZ_UPPER;
    p.options.op = (nz_op)random_below(seed, 3);
    p.options.unit_diagonal = random_below(seed, 3) == 0;
    p.alpha = random_coefficient(seed, p.type);
    int64_t n = random_size(seed, most), cols = random_below(seed, 2) ? 1 : random_size(seed, 19);
    int64_t batch = random_below(seed, 4) ? 1 : 3;
    sparse_recipe recipe = {
        p.type, n, n, pow(random_uniform(seed, 0, 1), 3), .dominant = true, .any_symmetry = true};
    recipe.batch = random_below(seed, 3) ? batch : 1;
    p.a = random_sparse(ctx, seed, recipe);
    p.b = random_dense(ctx, seed, p.type, n, cols, random_below(seed, 3) ? batch : 1);
    p.x = random_dense(ctx, seed, p.type, n, cols, batch);
    return p;
}

static void problem_free(problem *p)
{
    test_sparse_free(&p->a);
    test_dense_free(&p->b);
    test_dense_free(&p->x);
}

static void assert_solved(nz_context *ctx, const problem *p, nz_dense x)
{
    reference t = reference_op(&p->a.twin, p->options.op), got = read_dense(ctx, x);
    reference wanted = reference_create(got.rows, got.cols, got.batch);
    bool upper = (p->options.triangle == NZ_UPPER) == (p->options.op == NZ_OP_NONE);
    for (int64_t column = 0; column < got.batch * got.cols; column++)
        for (int64_t k = 0, m = column / got.cols, j = column % got.cols; k < t.rows; k++) {
            int64_t i = upper ? t.rows - 1 - k : k;
            const double complex *row = &t.values[reference_at(&t, m, i, 0)];
            double complex sum = CMPLX(p->alpha.re, p->alpha.im) *
                                 p->b.twin.values[reference_at(&p->b.twin, m, i, j)];
            for (int64_t e = upper ? i + 1 : 0; e < (upper ? t.rows : i); e++)
                sum -= row[e] * wanted.values[reference_at(&wanted, m, e, j)];
            wanted.values[reference_at(&wanted, m, i, j)] =
                p->options.unit_diagonal ? sum : sum / row[i];
        }
    assert_close(&got, &wanted, p->type);
    reference_free(&t);
    reference_free(&got);
    reference_free(&wanted);
}

static nz_status solve(nz_context *ctx, const problem *p, nz_dense x)
{
    return nz_triangular_solve(ctx, &p->options, p->alpha, p->a.matrix, p->b.view, x);
}

static void solves_match_the_dense_reference(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t round = 0; round < test_samples(60, 600); round++) {
        uint64_t seed = round;
        problem p = draw_problem(ctx, &seed, round % 20 ? 50 : 330);
        assert_ok(ctx, solve(ctx, &p, p.x.view));
        assert_solved(ctx, &p, p.x.view);

        test_sparse_redraw(ctx, &seed, &p.a);
        nz_dense x = p.b.twin.batch == p.x.twin.batch ? p.b.view : p.x.view;
        assert_ok(ctx, solve(ctx, &p, x));
        assert_solved(ctx, &p, x);

        int64_t before = test_allocations(ctx);
        assert_ok(ctx, solve(ctx, &p, x));
        if (x.device == test_device() && p.b.view.device == x.device)
            assert_int_equal(test_allocations(ctx), before);
        problem_free(&p);
    }
    test_context_close(ctx);
}

static void borrowed_values_are_read_afresh(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *first = sparse_of(ctx, 2, 2, (double[]){2, 0, 1, 4}), *a = NULL;
    double values[] = {2, 1, 4}, b[] = {2, 9, 0};
    assert_ok(ctx, nz_sparse_on_pattern(ctx, nz_sparse_pattern(first),
                                        nz_vector(NZ_CPU, NZ_FLOAT64, 3, values), NZ_BORROW, &a));
    nz_triangular_options lower = {.triangle = NZ_LOWER};
    nz_dense front = nz_vector(NZ_CPU, NZ_FLOAT64, 2, b),
             back = nz_vector(NZ_CPU, NZ_FLOAT64, 2, b + 1);
    assert_ok(ctx, nz_triangular_solve(ctx, &lower, ONE, a, front, back));
    assert_true(b[0] == 2 && b[1] == 1 && b[2] == 2);
    values[0] = 1, values[1] = 3, values[2] = 2, b[1] = 9;
    assert_ok(ctx, nz_triangular_solve(ctx, &lower, ONE, a, front, back));
    assert_true(b[1] == 2 && b[2] == 1.5);
    DESTROY_ALL(first, a);
    test_context_close(ctx);
}

static nz_dense on_device(nz_context *ctx, nz_dense from)
{
    nz_dense copy;
    assert_ok(ctx, nz_dense_create(ctx, test_device(), from.type, from.rows, from.cols, &copy));
    assert_ok(ctx, nz_dense_copy(ctx, from, copy));
    return copy;
}

static void a_missing_pivot_is_reported(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = sparse_of(ctx, 4, 4, (double[]){1, 1, 0, 0, 2, 0, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0});
    double values[] = {1, 2, 3, 4}, after[4];
    nz_dense x = on_device(ctx, nz_vector(NZ_CPU, NZ_FLOAT64, 4, values));
    for (int k = 0; k < 4; k++) {
        int64_t row = -5;
        nz_triangular_options options = {k % 2 ? NZ_LOWER : NZ_UPPER, k / 2, .singular_row = &row};
        assert_status(ctx, NZ_ERR_SINGULAR, nz_triangular_solve(ctx, &options, ONE, a, x, x));
        assert_int_equal(row, 1);
        assert_non_null(strstr(nz_context_message(ctx), "row 1 "));
        assert_ok(ctx, nz_dense_copy(ctx, x, nz_vector(NZ_CPU, NZ_FLOAT64, 4, after)));
        assert_memory_equal(after, values, sizeof values);
    }
    int64_t row = -5;
    nz_triangular_options unit = {NZ_LOWER, .unit_diagonal = true, .singular_row = &row};
    assert_ok(ctx, nz_triangular_solve(ctx, &unit, ONE, a, x, x));
    assert_ok(ctx, nz_dense_copy(ctx, x, nz_vector(NZ_CPU, NZ_FLOAT64, 4, after)));
    assert_true(row == -1 && after[0] == 1 && after[1] == 0 && after[2] == 3 && after[3] == 4);
    nz_dense_destroy(&x);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

/* The last member's pivots are subnormal, and its right-hand side has the NaN with all bits set. */
static void a_zero_pivot_spoils_only_its_member(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    nz_sparse *first = sparse_of(ctx, 2, 2, (double[]){2, 0, 1, 4}), *a = NULL;
    double values[] = {2, 1, 4, 2, 1, 0, 0x1p-1060, 0, 0x1p-1060, 2, 1, 4};
    nz_dense sets = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, 3, values), 4, 3), report;
    assert_ok(ctx, nz_sparse_on_pattern(ctx, nz_sparse_pattern(first), sets, NZ_COPY, &a));
    assert_ok(ctx, nz_dense_create(ctx, test_device(), NZ_FLOAT64, 4, 1, &report));
    for (int asynchronous = 0; asynchronous < 2; asynchronous++) {
        double x[] = {2, 9, 2, 9, 0x1p-1060, 0x1p-1059, 0, 1};
        memset(&x[6], 0xff, sizeof *x);
        int64_t rows[4] = {0};
        nz_triangular_options options = {NZ_LOWER, .asynchronous = asynchronous,
                                         .singular_row = asynchronous ? report.data : rows};
        nz_dense view = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, 2, x), 4, 2);
        assert_status(ctx, asynchronous ? NZ_OK : NZ_ERR_SINGULAR,
                      nz_triangular_solve(ctx, &options, ONE, a, view, view));
        if (asynchronous)
            assert_ok(ctx, nz_dense_copy(ctx, report, nz_vector(NZ_CPU, NZ_FLOAT64, 4, rows)));
        assert_memory_equal(rows, ((int64_t[]){-1, 1, -1, -1}), sizeof rows);
        assert_memory_equal(x, ((double[]){1, 2, 2, 9, 1, 2}), 6 * sizeof *x);
        assert_true(isnan(x[6]) && isnan(x[7]));
    }
    double x[] = {2, 9, 2, 9, 2, 9, 2, 9};
    nz_dense view = nz_batch(nz_vector(NZ_CPU, NZ_FLOAT64, 2, x), 4, 2);
    const uint8_t skip[] = {0, 1, 1, 0};
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, 4, skip));
    assert_ok(ctx, nz_triangular_solve(ctx, &(nz_triangular_options){.triangle = NZ_LOWER}, ONE, a,
                                       view, view));
    assert_memory_equal(x, ((double[]){1, 2, 2, 9, 2, 9, 1, 2}), sizeof x);
    nz_dense_destroy(&report);
    DESTROY_ALL(first, a);
    test_context_close(ctx);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    double values[6] = {1, 2, 3, 4, 5, 6};
    nz_sparse *a = sparse_of(ctx, 2, 2, values), *wide = sparse_of(ctx, 2, 3, values);
    nz_dense x = nz_vector(NZ_CPU, NZ_FLOAT64, 2, values);
    nz_triangular_options lower = {.triangle = NZ_LOWER};
    const nz_triangular_options bad[] = {{.triangle = NZ_BOTH},
                                         {NZ_LOWER, .op = 9},
                                         {NZ_LOWER, .asynchronous = true},
                                         {NZ_LOWER, .reserved = {1}}};
    for (int k = 0; k < 4; k++)
        assert_status(ctx, NZ_ERR_INVALID, nz_triangular_solve(ctx, &bad[k], ONE, a, x, x));
    assert_status(ctx, NZ_ERR_SHAPE, nz_triangular_solve(ctx, &lower, ONE, wide, x, x));
    assert_status(ctx, NZ_ERR_SHAPE,
                  nz_triangular_solve(ctx, &lower, ONE, a, nz_batch(x, 2, 2), x));
    assert_status(ctx, NZ_ERR_TYPE, nz_triangular_solve(ctx, &lower, nz_complex(0, 1), a, x, x));
    assert_status(
        ctx, NZ_ERR_TYPE,
        nz_triangular_solve(ctx, &lower, ONE, a, nz_vector(NZ_CPU, NZ_FLOAT32, 2, values), x));
    assert_true(values[0] == 1 && values[1] == 2);
    DESTROY_ALL(a, wide);
    test_context_close(ctx);
}

static double *solve_with_threads(int threads, const plain_rows *rows, nz_triangle triangle,
                                  nz_dense b)
{
    nz_context *ctx = test_context(&(nz_context_options){.threads = threads});
    nz_sparse *a = sparse_of_rows(ctx, rows);
    nz_dense x = b;
    x.data = malloc(b.rows * b.cols * sizeof(double));
    nz_triangular_options options = {triangle, .unit_diagonal = true};
    assert_ok(ctx, nz_triangular_solve(ctx, &options, ONE, a, b, x));
    nz_sparse_destroy(a);
    test_context_close(ctx);
    return x.data;
}

/* Large enough for many chunks and for threads; banded ones are deep, scattered ones shallow. In
 * the last, all rows depend on a few early ones, which makes a team pay on the CPU. */
static void large_systems_have_small_residuals_and_the_same_bits(void **state)
{
    (void)state;
    int64_t n = test_is_brief() ? 2100 : 90000;
    for (uint64_t round = 0, seed = 3; round < 7; round++) {
        const int64_t reaches[] = {6, 900, 0}, cols = round == 2 ? 3 : 1;
        nz_triangle triangle = round % 2 ? NZ_UPPER : NZ_LOWER;
        plain_rows a = round < 6 ? uneven_rows(&seed, n, n, reaches[round % 3], round < 3 ? 6 : 2)
                                 : uneven_rows(&seed, n, n / 100, 0, 6);
        a.cols = n;
        double *b = malloc(n * cols * sizeof *b);
        for (int64_t k = 0; k < n * cols; k++)
            b[k] = random_uniform(&seed, -1, 1);
        nz_dense view = nz_row_major(NZ_CPU, NZ_FLOAT64, n, cols, b);
        double *x = solve_with_threads(1, &a, triangle, view);
        double *again = solve_with_threads(3, &a, triangle, view);
        assert_memory_equal(x, again, n * cols * sizeof *x);
        for (int64_t k = 0; k < n * cols; k++) {
            double residual = b[k] - x[k];
            for (int64_t i = k / cols, p = a.start[i]; p < a.start[i + 1]; p++)
                if (triangle == NZ_LOWER ? a.col[p] < i : a.col[p] > i)
                    residual -= a.value[p] * x[a.col[p] * cols + k % cols];
            assert_true(fabs(residual) < 1e-13);
        }
        free(b);
        free(x);
        free(again);
        rows_free(&a);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(solves_match_the_dense_reference),
        cmocka_unit_test(borrowed_values_are_read_afresh),
        cmocka_unit_test(a_missing_pivot_is_reported),
        cmocka_unit_test(a_zero_pivot_spoils_only_its_member),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(large_systems_have_small_residuals_and_the_same_bits),
    };
    return RUN_TESTS(tests);
}
