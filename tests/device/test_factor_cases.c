/* Results from factors that a solve would refine or that hide something, and calls that are wrong.
 */
#include "core/scalar.h"
#include "support/factors.h"

#include <math.h>
#include <string.h>

static const nz_solver_options by_lu = {.method = NZ_METHOD_LU};

static void check_everything(const factored *f, uint64_t *seed)
{
    check_determinant(f);
    check_inverse(f, NZ_OP_NONE);
    check_inverse(f, NZ_OP_ADJOINT);
    check_parts(f, NZ_FORM_LAPACK, 1, seed);
    check_determinant(f);
    check_inverse(f, NZ_OP_TRANSPOSE);
}

static void refactor(factored *f, model a)
{
    nz_sparse_destroy(f->matrix);
    f->matrix = sparse_from(f->ctx, a, f->type, NZ_GENERAL, NULL);
    assert_ok(f->ctx, nz_factor(f->ctx, f->solver, f->matrix));
    factored_follow(f, a);
}

/* Its rows are shuffled too, so that the orders have a sign. */
static void block_triangular_matrices(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t seed = 0, round = 0; round < 8; round += test_stride()) {
        nz_type type = (nz_type)(round % 4);
        int n = 45 + (int)round;
        model a = model_create(n, n);
        for (int i = 0; i < n; i++)
            for (int j = 0; j < NZ_MIN(i / 5 * 5 + 5, n); j++)
                if (i / 5 == j / 5 || random_below(&seed, 12) == 0)
                    model_set(a, (i + 7) % n, j, random_value(&seed, type) + 3 * (i == j));
        model_round(a, type);
        factored f = factored_create(ctx, a, type, NZ_GENERAL, by_lu, &seed);
        check_everything(&f, &seed);
        factored_free(&f);
    }
    test_context_close(ctx);
}

/* An upwind scheme couples a cell to one neighbour more than the other way round. The mirror images
 * make no fill, so the solver takes them in by a second analysis, once. */
static void nearly_symmetric_patterns_need_one_factorization(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t seed = 0, round = 0; round < 4; round += test_stride()) {
        nz_type type = (nz_type)round;
        int n = 60;
        model a = model_create(n, n);
        for (int i = 0; i < n; i++)
            for (int j = NZ_MAX(i - 2, 0); j < NZ_MIN(i + 2 + i % 2, n); j++)
                model_set(a, i, j, random_value(&seed, type) + 6 * (i == j));
        model_round(a, type);
        nz_solver_options options = {.mixed_precision = true};
        factored f = factored_create(ctx, a, type, NZ_GENERAL, options, &seed);
        check_inverse(&f, NZ_OP_NONE);
        assert_int_equal(nz_solver_statistics(f.solver).analyses, 2);
        refactor(&f, model_op(a, NZ_OP_NONE));
        check_inverse(&f, NZ_OP_NONE);
        assert_int_equal(nz_solver_statistics(f.solver).analyses, 2);
        check_everything(&f, &seed);
        factored_free(&f);
    }
    test_context_close(ctx);
}

/* Shuffled rows put the wanted entries anywhere in the factors, which would have to be dense. */
static void scrambled_rows_take_solves_and_little_memory(void **state)
{
    (void)state;
    if (test_device() != NZ_CPU) /* a GPU would rather take dense factors of this size */
        skip();
    enum { N = 503 };
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 0;
    model a = model_create(N, N);
    for (int i = 0; i < N; i++)
        for (int j = NZ_MAX(i - 1, 0); j < NZ_MIN(i + 2, N); j++)
            model_set(a, (i * i % N * i + 1) % N, j,
                      random_value(&seed, NZ_COMPLEX128) + 3 * (i == j));
    factored f = factored_create(ctx, a, NZ_COMPLEX128, NZ_GENERAL, by_lu, &seed);
    size_t before = nz_context_memory(ctx, NZ_CPU).bytes;
    check_inverse(&f, NZ_OP_NONE);
    assert_true(nz_context_memory(ctx, NZ_CPU).bytes - before < N * N * sizeof(double complex) / 3);
    factored_free(&f);
    test_context_close(ctx);
}

/* The old pivots become zeros, which LU replaces and leaves to a solve's refinement. */
static void values_that_spoil_the_pivots(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t seed = 0, round = 0; round < 8; round += test_stride()) {
        nz_type type = (nz_type)(round % 4);
        int n = 120;
        model a = model_create(n, n);
        for (int i = 0; i < n; i++)
            for (int j = NZ_MAX(i - 1, 0); j < NZ_MIN(i + 2, n); j++)
                model_set(a, i, j, i == j ? 4 : round < 4 && i < j ? -1 : 1);
        factored f = factored_create(ctx, a, type, NZ_GENERAL, (nz_solver_options){0}, NULL);
        check_inverse(&f, NZ_OP_NONE);
        a = model_op(a, NZ_OP_NONE);
        for (int i = 0; i < n; i++)
            AT(a, i, i) = i % 2 ? 0x1p-20 : 0;
        refactor(&f, a);
        check_everything(&f, &seed);
        factored_free(&f);
    }
    test_context_close(ctx);
}

static void growth_that_no_multiplier_shows(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 1;
    nz_solver_options in_order = {.ordering = NZ_ORDERING_NATURAL};
    factored f =
        factored_create(ctx, growth_matrix(&seed, 60), NZ_FLOAT64, NZ_GENERAL, in_order, NULL);
    model a = model_op(f.a, NZ_OP_NONE); /* LAPACK too can invert only the transpose */
    factored_follow(&f, model_op(a, NZ_OP_TRANSPOSE));
    model inverse = model_op(f.inverse, NZ_OP_TRANSPOSE);
    model_free(f.a);
    model_free(f.inverse);
    f.a = a;
    f.inverse = inverse;
    check_everything(&f, &seed);
    factored_free(&f);
    test_context_close(ctx);
}

static void mixed_precision_gives_full_precision(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 2;
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method += test_stride()) {
        model a = random_matrix(&seed, NZ_FLOAT64, 50, method, NZ_GENERAL);
        factored f = factored_create(ctx, a, NZ_FLOAT64, NZ_GENERAL,
                                     (nz_solver_options){.mixed_precision = true}, &seed);
        assert_int_equal(nz_solver_statistics(f.solver).factor_type, NZ_FLOAT32);
        check_everything(&f, &seed);
        factored_free(&f);
    }
    test_context_close(ctx);
}

static void shifts_other_formats_and_queued_factorizations(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 3;
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method += test_stride()) {
        model a = random_matrix(&seed, NZ_COMPLEX128, 40, method, NZ_GENERAL);
        factored f =
            factored_create(ctx, a, NZ_COMPLEX128, NZ_GENERAL, (nz_solver_options){0}, &seed);
        check_everything(&f, &seed);
        refactor(&f, model_op(a, NZ_OP_NONE));
        check_everything(&f, &seed);

        nz_sparse *blocks;
        assert_ok(ctx, nz_sparse_convert(ctx, f.matrix, NZ_BSC, (nz_blocks){2, 4, false}, &blocks));
        nz_sparse_destroy(f.matrix);
        f.matrix = blocks;
        assert_ok(ctx, nz_analyze(ctx, f.solver, blocks));
        assert_ok(ctx, nz_factor(ctx, f.solver, blocks));
        check_everything(&f, &seed);

        model plain = model_op(f.a, NZ_OP_NONE), shifted = model_op(f.a, NZ_OP_NONE);
        model by = random_vectors(&seed, NZ_FLOAT64, 40, 1);
        nz_dense shift = dense_from(ctx, by, NZ_FLOAT64);
        for (int i = 0; i < 40; i++)
            AT(shifted, i, i) += by.values[i];
        assert_ok(ctx, nz_factor_shifted(ctx, f.solver, f.matrix, shift));
        factored_follow(&f, shifted);
        check_everything(&f, &seed);

        assert_ok(ctx, nz_factor_async(ctx, f.solver, f.matrix));
        factored_follow(&f, plain);
        check_everything(&f, &seed);
        nz_dense_destroy(&shift);
        model_free(by);
        factored_free(&f);
    }
    test_context_close(ctx);
}

/* With A = R B C, the results are those of B, scaled. The determinant is far out of range. */
static void wild_scales(void **state)
{
    (void)state;
    enum { N = 30 };
    nz_context *ctx = test_context(NULL);
    for (uint64_t seed = 0, round = 0; round < 12; round += test_stride()) {
        nz_type type = (nz_type)(round % 4);
        nz_method method = (nz_method)(NZ_METHOD_CHOLESKY + round / 4);
        model b = random_matrix(&seed, type, N, method, NZ_GENERAL), a = model_op(b, NZ_OP_NONE);
        factored f = factored_create(ctx, b, type, NZ_GENERAL, (nz_solver_options){0}, NULL);
        int r[N], c[N], most = nz_is_single(type) ? 40 : 400;
        for (int i = 0; i < N; i++) {
            r[i] = (int)random_below(&seed, most);
            c[i] = method == NZ_METHOD_LU ? (int)random_below(&seed, most) : r[i];
            f.log_abs += (r[i] + c[i]) * M_LN2;
        }
        for (int k = 0; k < N * N; k++)
            a.values[k] *= ldexp(1, r[k % N] + c[k / N]);
        nz_sparse *scaled = sparse_from(ctx, a, type, NZ_GENERAL, NULL);
        assert_ok(ctx, nz_factor(ctx, f.solver, scaled));
        check_determinant(&f);
        nz_dense values;
        assert_ok(ctx,
                  nz_dense_create(ctx, NZ_CPU, type, nz_sparse_values(scaled).rows, 1, &values));
        assert_ok(ctx, nz_selected_inverse(ctx, f.solver, NZ_OP_TRANSPOSE, values));
        model z = model_from(ctx, values);
        for (int k = 0, entry = 0; k < N * N; k++)
            if (a.stored[k])
                assert_true(cabs(z.values[entry++] * ldexp(1, r[k % N] + c[k / N]) -
                                 AT(f.inverse, k / N, k % N)) <= 1e3 * nz_epsilon(type));
        model_free(f.a);
        f.a = a;
        check_parts(&f, NZ_FORM_EQUILIBRATED, 0, &seed);
        check_parts(&f, NZ_FORM_LAPACK, 1, &seed);
        model_free(z);
        nz_dense_destroy(&values);
        nz_sparse_destroy(scaled);
        factored_free(&f);
    }
    test_context_close(ctx);
}

typedef struct {
    nz_status determinant, inverse, parts, solve;
} statuses;

/* For a real matrix whose entries are all stored. What fails must have written nothing. */
static void expect_statuses(int rows, int cols, const double *entries, nz_solver_options options,
                            statuses expected)
{
    nz_context *ctx = test_context(NULL);
    model dense = model_of(rows, cols, entries);
    memset(dense.stored, true, (size_t)rows * cols);
    nz_sparse *a = sparse_from(ctx, dense, NZ_FLOAT64, NZ_GENERAL, NULL), *l = NULL;
    nz_solver *solver;
    nz_determinant determinant = {{0, 0}, 0};
    double z[9] = {0}, b[3] = {1e300, 1e300, 1e300}, x[3] = {0};
    assert_ok(ctx, nz_solver_create(ctx, &options, &solver));
    assert_status(ctx,
                  expected.determinant == NZ_ERR_STATE && rows == cols ? NZ_ERR_SINGULAR : NZ_OK,
                  nz_factor(ctx, solver, a));
    assert_status(ctx, expected.determinant, nz_log_determinant(ctx, solver, &determinant));
    assert_status(ctx, expected.inverse,
                  nz_selected_inverse(ctx, solver, NZ_OP_NONE,
                                      nz_vector(NZ_CPU, NZ_FLOAT64, (int64_t)rows * cols, z)));
    assert_status(ctx, expected.parts, nz_export_factors(ctx, solver, &(nz_factor_parts){.l = &l}));
    assert_status(ctx, expected.solve,
                  nz_solve_factor(ctx, solver, NZ_FACTOR_L, NZ_OP_NONE,
                                  nz_vector(NZ_CPU, NZ_FLOAT64, rows, b),
                                  nz_vector(NZ_CPU, NZ_FLOAT64, rows, x)));
    assert_int_equal(determinant.sign.re != 0, expected.determinant <= NZ_NEAR_SINGULAR);
    assert_int_equal(z[0] != 0, expected.inverse <= NZ_NEAR_SINGULAR && rows > 0);
    assert_int_equal(l != NULL, expected.parts <= NZ_NEAR_SINGULAR);
    assert_int_equal(x[0] != 0, expected.solve <= NZ_NEAR_SINGULAR && rows > 0);
    nz_sparse_destroy(l);
    nz_sparse_destroy(a);
    nz_solver_destroy(solver);
    model_free(dense);
    test_context_close(ctx);
}

static statuses all(nz_status status)
{
    return (statuses){status, status, status, status};
}

static void doubtful_and_impossible_results(void **state)
{
    (void)state;
    const nz_solver_options usual = {0},
                            unpivoted = {NZ_METHOD_LDLT, NZ_ORDERING_NATURAL, .no_pivoting = true};
    expect_statuses(0, 0, NULL, usual, all(NZ_OK));
    expect_statuses(2, 2, (double[]){1, 1, 1, 1 + DBL_EPSILON}, usual, all(NZ_NEAR_SINGULAR));
    expect_statuses(2, 2, (double[]){1, 2, 1, 2 + 2 * DBL_EPSILON}, usual, all(NZ_NEAR_SINGULAR));
    expect_statuses(2, 2, (double[]){1, 1, 1, 1}, usual, all(NZ_ERR_STATE));
    expect_statuses(3, 2, (double[]){1, 2, 3, 4, 5, 7}, usual, all(NZ_ERR_STATE));
    expect_statuses(3, 3, (double[]){1e-9, 1, 0.7, 1, -0.3, 0.1, 0.7, 0.1, -0.9}, unpivoted,
                    all(NZ_ERR_INACCURATE));
    expect_statuses(1, 1, (double[]){1e-310}, usual,
                    (statuses){NZ_OK, NZ_ERR_INACCURATE, NZ_OK, NZ_ERR_INACCURATE});
    expect_statuses(2, 2, (double[]){2e-200, 1e-200, 1e200, 2e200},
                    (nz_solver_options){.ordering = NZ_ORDERING_NATURAL},
                    (statuses){NZ_OK, NZ_OK, NZ_ERR_INACCURATE, NZ_ERR_INACCURATE});
}

static void wrong_calls(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    factored f = factored_create(ctx, model_of(2, 2, (double[]){2, 1, 1, 3}), NZ_FLOAT64,
                                 NZ_GENERAL, by_lu, NULL);
    double numbers[4] = {1, NAN, 0, 0};
    nz_dense four = nz_vector(NZ_CPU, NZ_FLOAT64, 4, numbers), b = nz_row_range(four, 0, 2),
             x = nz_row_range(four, 2, 2);
    assert_status(ctx, NZ_ERR_INVALID, nz_log_determinant(ctx, f.solver, NULL));
    assert_status(ctx, NZ_ERR_INVALID, nz_selected_inverse(ctx, f.solver, (nz_op)3, four));
    assert_status(ctx, NZ_ERR_SHAPE, nz_selected_inverse(ctx, f.solver, NZ_OP_NONE, b));
    assert_status(
        ctx, NZ_ERR_TYPE,
        nz_selected_inverse(ctx, f.solver, NZ_OP_NONE, nz_vector(NZ_CPU, NZ_FLOAT32, 4, numbers)));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_export_factors(ctx, f.solver, &(nz_factor_parts){.form = 2}));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_export_factors(ctx, f.solver, &(nz_factor_parts){.reserved = {1}}));
    assert_status(ctx, NZ_ERR_INVALID,
                  nz_solve_factor(ctx, f.solver, (nz_factor_name)4, NZ_OP_NONE, x, x));
    assert_status(ctx, NZ_ERR_SHAPE,
                  nz_solve_factor(ctx, f.solver, NZ_FACTOR_U, NZ_OP_NONE, four, x));
    assert_status(ctx, NZ_ERR_NOT_FINITE,
                  nz_solve_factor(ctx, f.solver, NZ_FACTOR_U, NZ_OP_NONE, b, x));
    assert_true(numbers[0] == 1 && numbers[2] == 0 && numbers[3] == 0);
    factored_free(&f);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_triangular_matrices),
        cmocka_unit_test(nearly_symmetric_patterns_need_one_factorization),
        cmocka_unit_test(scrambled_rows_take_solves_and_little_memory),
        cmocka_unit_test(values_that_spoil_the_pivots),
        cmocka_unit_test(growth_that_no_multiplier_shows),
        cmocka_unit_test(mixed_precision_gives_full_precision),
        cmocka_unit_test(shifts_other_formats_and_queued_factorizations),
        cmocka_unit_test(wild_scales),
        cmocka_unit_test(doubtful_and_impossible_results),
        cmocka_unit_test(wrong_calls),
    };
    return RUN_TESTS(tests);
}
