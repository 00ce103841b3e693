/* Small systems that other sparse solvers have got wrong, and one for each status. */
#include "support/problem.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define VALUES(...) ((double[]){__VA_ARGS__})
#define INDICES(...) ((int32_t[]){__VA_ARGS__})
#define M VALUES(4, 1, 2, 3)

static nz_context *ctx;
static nz_solver *solver;

static int set_up(void **state)
{
    (void)state;
    ctx = test_context(NULL);
    solver = NULL;
    return nz_solver_create(ctx, NULL, &solver);
}

static int tear_down(void **state)
{
    (void)state;
    nz_solver_destroy(solver);
    test_context_close(ctx);
    return 0;
}

static void use(nz_solver_options options)
{
    nz_solver_destroy(solver);
    assert_ok(ctx, nz_solver_create(ctx, &options, &solver));
}

static nz_dense vector(int rows, const double *values)
{
    return nz_vector(NZ_CPU, NZ_FLOAT64, rows, values);
}

static nz_status factor_and_free(nz_sparse *a)
{
    nz_status status = nz_factor(ctx, solver, a);
    nz_sparse_destroy(a);
    return status;
}

static nz_sparse *matrix_of(int n, const double *values)
{
    model a = model_of(n, n, values);
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    model_free(a);
    return matrix;
}

static nz_status factor(int n, const double *values)
{
    return factor_and_free(matrix_of(n, values));
}

static void assert_near(int count, const double *got, const double *wanted)
{
    for (int i = 0; i < count; i++)
        if (!(fabs(got[i] - wanted[i]) <= 1e-10 * fmax(1, fabs(wanted[i]))))
            fail_msg("entry %d is %.17g, not %.17g", i, got[i], wanted[i]);
}

static void assert_solves(int n, const double *b, const double *wanted)
{
    double x[200] = {0};
    assert_ok(ctx, nz_solve(ctx, solver, vector(n, b), vector(n, x)));
    assert_near(n, x, wanted);
}

static void assert_inertia(int64_t positive, int64_t negative, int64_t zero)
{
    nz_inertia got = nz_solver_statistics(solver).inertia;
    assert_memory_equal(&got, (&(nz_inertia){positive, negative, zero}), sizeof got);
}

static nz_status create_2x2(nz_indices indices, const double *values, nz_sparse **a)
{
    indices.rows = indices.cols = 2;
    return nz_sparse_create(ctx, &indices, vector((int)indices.entries, values), a);
}

static void duplicates_are_summed_after_bad_indices_were_refused(void **state)
{
    (void)state;
    nz_sparse *a = NULL;
    const nz_indices bad[] = {{.entries = 2, .row = INDICES(0, 1, 2), .col = INDICES(0, 2)},
                              {.entries = 2, .row = INDICES(0, 1, 2), .col = INDICES(0, -1)},
                              {.entries = 2, .row = INDICES(0, 3, 2), .col = INDICES(0, 1)}};
    for (int k = 0; k < 3; k++)
        assert_status(ctx, NZ_ERR_INVALID, create_2x2(bad[k], VALUES(1, 1), &a));
    nz_indices good = {.entries = 5, .row = INDICES(0, 3, 5), .col = INDICES(1, 0, 0, 1, 0)};
    assert_ok(ctx, create_2x2(good, VALUES(1, 1, 3, 3, 2), &a));
    assert_ok(ctx, factor_and_free(a));
    assert_solves(2, VALUES(6, 8), VALUES(1, 2));
}

static void borrowed_values_are_read_afresh_and_then_kept(void **state)
{
    (void)state;
    double values[] = {2, 1, 4};
    nz_pattern *pattern = NULL;
    nz_sparse *a = NULL;
    nz_indices lower = {
        .rows = 2, .cols = 2, .entries = 3, .row = INDICES(0, 1, 3), .col = INDICES(0, 0, 1)};
    assert_ok(ctx, nz_pattern_create(ctx, &lower, &pattern));
    assert_ok(ctx, nz_sparse_on_pattern(ctx, pattern, vector(3, values), NZ_BORROW, &a));
    nz_pattern_destroy(pattern);
    assert_ok(ctx, nz_factor(ctx, solver, a));
    memcpy(values, VALUES(1, 3, 2), sizeof values);
    assert_solves(2, VALUES(2, 9), VALUES(1, 2));
    assert_ok(ctx, factor_and_free(a));
    assert_solves(2, VALUES(2, 9), VALUES(2, 1.5));
}

static void a_changed_pattern_is_noticed_and_can_be_analyzed(void **state)
{
    (void)state;
    assert_ok(ctx, factor(3, VALUES(4, 1, 0, 1, 4, 0, 0, 0, 4)));
    nz_sparse *other = matrix_of(3, VALUES(4, 0, 1, 0, 4, 0, 1, 0, 4));
    assert_status(ctx, NZ_ERR_PATTERN, nz_factor(ctx, solver, other));
    assert_ok(ctx, nz_analyze(ctx, solver, other));
    assert_ok(ctx, factor_and_free(other));
    assert_solves(3, VALUES(7, 8, 13), VALUES(1, 2, 3));
}

static void stale_pivots_are_renewed(void **state)
{
    (void)state;
    use((nz_solver_options){.method = NZ_METHOD_LU});
    assert_ok(ctx, factor(2, M));
    assert_ok(ctx, factor(2, VALUES(1e-18, 2, 3, 1e-18)));
    assert_solves(2, VALUES(4, 3), VALUES(1, 2));
}

static void cholesky_refuses_an_indefinite_matrix_and_recovers(void **state)
{
    (void)state;
    double x[2] = {7, 7};
    use((nz_solver_options){.method = NZ_METHOD_CHOLESKY, .ordering = NZ_ORDERING_NATURAL});
    assert_status(ctx, NZ_ERR_NOT_POSITIVE_DEFINITE, factor(2, VALUES(1, 3, 3, 1)));
    assert_int_equal(nz_solver_statistics(solver).failed_column, 1);
    assert_ok(ctx, factor(2, VALUES(5, 3, 3, 5)));
    assert_solves(2, VALUES(11, 13), VALUES(1, 2));
    assert_status(ctx, NZ_ERR_NOT_POSITIVE_DEFINITE, factor(2, VALUES(2, 3, 3, 2)));
    assert_status(ctx, NZ_ERR_STATE, nz_solve(ctx, solver, vector(2, x), vector(2, x)));
    assert_near(2, x, VALUES(7, 7));
    assert_status(ctx, NZ_ERR_NOT_SYMMETRIC, factor(2, M));
    assert_int_equal(nz_solver_statistics(solver).method, NZ_METHOD_CHOLESKY);
    assert_int_equal(nz_solver_statistics(solver).analyses, 1);
}

static void auto_follows_the_values_with_one_ordering(void **state)
{
    (void)state;
    assert_ok(ctx, factor(2, VALUES(5, 3, 3, 5)));
    assert_int_equal(nz_solver_statistics(solver).method, NZ_METHOD_CHOLESKY);
    assert_inertia(2, 0, 0);
    assert_ok(ctx, factor(2, VALUES(2, 3, 3, 2)));
    assert_int_equal(nz_solver_statistics(solver).method, NZ_METHOD_LDLT);
    assert_inertia(1, 1, 0);
    assert_ok(ctx, factor(2, M));
    assert_int_equal(nz_solver_statistics(solver).method, NZ_METHOD_LU);
    assert_inertia(-1, -1, -1);
    assert_solves(2, VALUES(6, 8), VALUES(1, 2));
    assert_int_equal(nz_solver_statistics(solver).analyses, 1);
}

static void slight_asymmetry_is_solved_as_it_stands(void **state)
{
    (void)state;
    use((nz_solver_options){.method = NZ_METHOD_CHOLESKY});
    assert_ok(ctx, factor(2, VALUES(4, 1 + 1e-8, 1, 3)));
    assert_solves(2, VALUES(6 + 2e-8, 7), VALUES(1, 2));
}

static void triangles_are_never_guessed(void **state)
{
    (void)state;
    nz_sparse *a = NULL;
    nz_indices upper = {.entries = 3,
                        .row = INDICES(0, 2, 3),
                        .col = INDICES(0, 1, 1),
                        .symmetry = NZ_SYMMETRIC,
                        .triangle = NZ_UPPER};
    nz_indices lower = upper, full = upper;
    lower.row = INDICES(0, 1, 3), lower.col = INDICES(0, 0, 1), lower.triangle = NZ_LOWER;
    full.row = INDICES(0, 2, 4), full.col = INDICES(0, 1, 0, 1), full.triangle = NZ_BOTH,
    full.entries = 4;
    for (int k = 0; k < 3; k++) {
        assert_ok(ctx, create_2x2(k == 0   ? upper
                                  : k == 1 ? lower
                                           : full,
                                  k == 2 ? VALUES(4, 1, 1, 3) : VALUES(4, 1, 3), &a));
        assert_ok(ctx, factor_and_free(a));
        assert_solves(2, VALUES(6, 7), VALUES(1, 2));
    }
    upper.triangle = NZ_LOWER;
    assert_status(ctx, NZ_ERR_INVALID, create_2x2(upper, VALUES(4, 1, 3), &a));
    upper.triangle = NZ_BOTH;
    for (nz_method method = NZ_METHOD_AUTO; method <= NZ_METHOD_LSTSQ; method++) {
        use((nz_solver_options){.method = method});
        assert_ok(ctx, create_2x2(upper, VALUES(4, 1, 3), &a));
        assert_status(ctx, NZ_ERR_NOT_SYMMETRIC, factor_and_free(a));
    }
}

static void strides_are_honoured(void **state)
{
    (void)state;
    double b[] = {6, 5, 1, 8, 5, 3}, x[6] = {0};
    const double *wanted[] = {VALUES(1, 2), VALUES(1, 0, 2, 1), VALUES(1, 1, 0, 2, 1, 1)};
    assert_ok(ctx, factor(2, M));
    for (int cols = 1; cols <= 3; cols++) {
        nz_dense view = nz_row_major(NZ_CPU, NZ_FLOAT64, 2, 3, b);
        view.cols = cols;
        view.col_stride = cols == 2 ? 2 : 1;
        assert_ok(ctx, nz_solve(ctx, solver, view, nz_row_major(NZ_CPU, NZ_FLOAT64, 2, cols, x)));
        assert_near(2 * cols, x, wanted[cols - 1]);
    }
    assert_near(6, b, VALUES(6, 5, 1, 8, 5, 3));
    memcpy(x, VALUES(6, 8, 0), 3 * sizeof *x);
    assert_ok(ctx, nz_solve(ctx, solver, vector(2, x), vector(2, x + 1)));
    assert_near(3, x, VALUES(6, 1, 2));
}

static void wrong_calls_are_refused(void **state)
{
    (void)state;
    double x[3] = {0};
    nz_dense two = vector(2, x), flat = two;
    flat.row_stride = 0;
    assert_status(ctx, NZ_ERR_STATE, nz_solve(ctx, solver, two, two));
    model m = model_of(2, 2, M);
    assert_ok(ctx, factor_and_free(sparse_from(ctx, m, NZ_FLOAT32, NZ_GENERAL, NULL)));
    model_free(m);
    assert_status(ctx, NZ_ERR_TYPE, nz_solve(ctx, solver, two, two));
    assert_status(ctx, NZ_ERR_TYPE, factor(2, M));
    assert_status(ctx, NZ_ERR_SHAPE, nz_solve(ctx, solver, vector(3, x), two));
    assert_status(ctx, NZ_ERR_INVALID, nz_solve(ctx, solver, two, flat));
    assert_status(ctx, NZ_ERR_INVALID, nz_solve(ctx, solver, vector(2, NULL), two));
    assert_status(ctx, NZ_ERR_INVALID, nz_solve_op(ctx, solver, (nz_op)9, two, two));
    assert_status(ctx, NZ_ERR_INVALID, nz_factor(ctx, solver, NULL));
    const nz_solver_options bad[] = {{.method = (nz_method)9},
                                     {.ordering = (nz_ordering)9},
                                     {.reserved = {1}},
                                     {.permutation = (int64_t[]){0, 0}, .permutation_size = 2},
                                     {.permutation = (int64_t[]){0, 2}, .permutation_size = 2}};
    nz_solver *never = NULL;
    for (size_t k = 0; k < sizeof bad / sizeof *bad; k++)
        assert_status(ctx, NZ_ERR_INVALID, nz_solver_create(ctx, &bad[k], &never));
    use((nz_solver_options){.permutation = (int64_t[]){0}, .permutation_size = 1});
    assert_status(ctx, NZ_ERR_SHAPE, factor(2, M));
}

static void a_tiny_diagonal_is_not_pivoted_on(void **state)
{
    (void)state;
    enum { N = 200 };
    double b[N], ones[N];
    model a = model_create(N, N);
    for (int i = 0; i < N; i++) {
        model_set(a, i, i, 1e-14);
        model_set(a, i, (i + 1) % N, 2);
        model_set(a, i, (i + 7) % N, 1);
        b[i] = 3, ones[i] = 1;
    }
    assert_ok(ctx, factor_and_free(sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL)));
    assert_solves(N, b, ones);
    model_free(a);
}

static void indefinite_pivots_suit_every_ordering(void **state)
{
    (void)state;
    for (nz_ordering ordering = NZ_ORDERING_AUTO; ordering <= NZ_ORDERING_GIVEN; ordering++) {
        bool given = ordering == NZ_ORDERING_GIVEN;
        use((nz_solver_options){NZ_METHOD_LDLT, ordering, given ? (int64_t[]){1, 2, 0} : NULL,
                                .permutation_size = given ? 3 : 0});
        assert_ok(ctx, factor(3, VALUES(1e-17, 2, 0, 2, 1e-17, 1, 0, 1, 3)));
        assert_inertia(2, 1, 0);
        assert_solves(3, VALUES(4, 5, 11), VALUES(1, 2, 3));
    }
}

static void each_failure_has_its_status(void **state)
{
    (void)state;
    double x[2] = {7, 7};
    assert_status(ctx, NZ_ERR_NOT_FINITE, factor(2, VALUES(1, NAN, 2, 3)));
    assert_status(ctx, NZ_ERR_NOT_FINITE, factor(2, VALUES(1, 2, 2, -INFINITY)));
    assert_status(ctx, NZ_ERR_SINGULAR, factor(2, VALUES(1, 2, 2, 4)));
    assert_inertia(1, 0, 1);
    assert_status(ctx, NZ_ERR_SINGULAR, factor(2, VALUES(1, 2, 4, 8)));
    assert_ok(ctx, factor(2, VALUES(1e-200, 1e-200, -1e-200, 1e-200)));
    assert_status(ctx, NZ_ERR_INACCURATE,
                  nz_solve(ctx, solver, vector(2, VALUES(1e200, 1)), vector(2, x)));
    assert_status(ctx, NZ_ERR_NOT_FINITE,
                  nz_solve(ctx, solver, vector(2, VALUES(1, NAN)), vector(2, x)));
    assert_near(2, x, VALUES(7, 7));
    assert_solves(2, VALUES(3e-200, 1e-200), VALUES(1, 2));
    assert_solves(2, VALUES(0, 0), VALUES(0, 0));
    assert_ok(ctx, factor(2, VALUES(1, 1, 1, 1 + DBL_EPSILON)));
    assert_status(ctx, NZ_NEAR_SINGULAR,
                  nz_solve(ctx, solver, vector(2, VALUES(2, 2)), vector(2, x)));
    assert_near(1, VALUES(x[0] + x[1]), VALUES(2));

    use((nz_solver_options){0});
    assert_status(ctx, NZ_ERR_SINGULAR, factor(3, VALUES(1, 2, 3, 4, 0, 0, 5, 0, 0)));
    assert_in_range(nz_solver_statistics(solver).failed_column, 1, 2);
}

static void a_nearly_empty_matrix_is_refused_before_analysis(void **state)
{
    (void)state;
    enum { N = 1 << 14 };
    nz_indices indices = {.format = NZ_COO,
                          .rows = N,
                          .cols = N,
                          .entries = 3,
                          .row = INDICES(0, 1, N - 1),
                          .col = INDICES(0, 1, N - 1)};
    nz_sparse *a;
    assert_ok(ctx, nz_sparse_create(ctx, &indices, vector(3, VALUES(1, 2, 3)), &a));
    assert_status(ctx, NZ_ERR_SINGULAR, nz_factor(ctx, solver, a));
    assert_int_equal(nz_solver_statistics(solver).failed_column, 2);
    assert_int_equal(nz_solver_statistics(solver).analyses, 0);

    nz_dense ones = vector(N, VALUES(1));
    ones.row_stride = 0;
    assert_ok(ctx, nz_factor_shifted(ctx, solver, a, ones));
    assert_int_equal(nz_solver_statistics(solver).failed_column, -1);

    use((nz_solver_options){.method = NZ_METHOD_CHOLESKY});
    assert_status(ctx, NZ_ERR_NOT_POSITIVE_DEFINITE, nz_factor(ctx, solver, a));
    nz_sparse_destroy(a);
}

static void bad_scaling_draws_no_complaint(void **state)
{
    (void)state;
    assert_ok(ctx, factor(2, VALUES(4e150, 1, 2, 3e-150)));
    assert_solves(2, VALUES(6e150, 8), VALUES(1, 2e150));
    assert_true(nz_solver_statistics(solver).condition < 100);
}

static void a_solution_may_decay_to_zero(void **state)
{
    (void)state;
    for (int symmetric = 0; symmetric < 2; symmetric++) {
        use((nz_solver_options){0});
        assert_ok(ctx, factor(3, VALUES(40, -9, 0, symmetric ? -9 : -3, 40, -9, 0, -9, 40)));
        double x[] = {1e-300, 3e-300, -2e-300};
        for (int step = 0; step < 20; step++)
            assert_ok(ctx, nz_solve(ctx, solver, vector(3, x), vector(3, x)));
        assert_true(x[0] == 0 && x[1] == 0 && x[2] == 0);
    }
    use((nz_solver_options){0});
    assert_ok(ctx, factor(1, VALUES(1e200)));
    assert_status(ctx, NZ_ERR_INACCURATE,
                  nz_solve(ctx, solver, vector(1, VALUES(1e-200)), vector(1, VALUES(0))));
}

static void empty_systems_work(void **state)
{
    (void)state;
    const int shapes[][2] = {{0, 0}, {0, 2}, {2, 0}, {2, 3}};
    for (int k = 0; k < 4; k++) {
        double x[3] = {7, 7, 7};
        nz_sparse *a = NULL;
        nz_indices none = {.format = NZ_COO, .rows = shapes[k][0], .cols = shapes[k][1]};
        assert_ok(ctx, nz_sparse_create(ctx, &none, vector(0, NULL), &a));
        assert_ok(ctx, nz_solve_once(ctx, NULL, a, vector(shapes[k][0], VALUES(1, 2)),
                                     vector(shapes[k][1], x), NULL));
        assert_near(shapes[k][1], x, VALUES(0, 0, 0));
        nz_sparse_destroy(a);
    }
    assert_ok(ctx, factor(2, M));
    nz_dense no_columns = nz_column_major(NZ_CPU, NZ_FLOAT64, 2, 0, NULL);
    assert_ok(ctx, nz_solve(ctx, solver, no_columns, no_columns));
}

static void results_repeat_bit_for_bit(void **state)
{
    (void)state;
    static double b[10000], first[10000], x[10000];
    int side = test_is_brief() ? 12 : 100, n = side * side;
    nz_sparse *a = grid_laplacian(ctx, side);
    for (int i = 0; i < n; i++)
        b[i] = sin(i);
    assert_ok(ctx, nz_solve_once(ctx, NULL, a, vector(n, b), vector(n, first), NULL));
    for (int round = 0; round < (test_is_brief() ? 4 : 100); round++) {
        if (round % 2 == 0)
            assert_ok(ctx, nz_factor(ctx, solver, a));
        assert_ok(ctx, nz_solve(ctx, solver, vector(n, b), vector(n, x)));
        assert_memory_equal(x, first, (size_t)n * sizeof *x);
    }
    nz_sparse_destroy(a);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(duplicates_are_summed_after_bad_indices_were_refused),
        CASE(borrowed_values_are_read_afresh_and_then_kept),
        CASE(a_changed_pattern_is_noticed_and_can_be_analyzed),
        CASE(stale_pivots_are_renewed),
        CASE(cholesky_refuses_an_indefinite_matrix_and_recovers),
        CASE(auto_follows_the_values_with_one_ordering),
        CASE(slight_asymmetry_is_solved_as_it_stands),
        CASE(triangles_are_never_guessed),
        CASE(strides_are_honoured),
        CASE(wrong_calls_are_refused),
        CASE(a_tiny_diagonal_is_not_pivoted_on),
        CASE(indefinite_pivots_suit_every_ordering),
        CASE(each_failure_has_its_status),
        CASE(a_nearly_empty_matrix_is_refused_before_analysis),
        CASE(bad_scaling_draws_no_complaint),
        CASE(a_solution_may_decay_to_zero),
        CASE(empty_systems_work),
        CASE(results_repeat_bit_for_bit),
    };
    return RUN_TESTS(tests);
}
