/* The solver's features over types, storage, strides and options, against dense references. */
#include "core/scalar.h"
#include "support/problem.h"

#include <math.h>

static int trials(int usual)
{
    return test_samples(usual / 8, usual);
}

/* A copy of `a` within a larger array: by rows or columns, with gaps, reversed, on either device.
 */
static nz_dense random_view(nz_context *ctx, uint64_t *seed, model a, nz_type type,
                            nz_dense *storage)
{
    int64_t gap = 1 + random_below(seed, 2), size = (int64_t)a.rows * a.cols * gap;
    nz_device device = random_below(seed, 3) ? test_device() : NZ_CPU;
    assert_ok(ctx, nz_dense_create(ctx, device, type, size, 1, storage));
    nz_dense view = (random_below(seed, 2) ? nz_row_major : nz_column_major)(device, type, a.rows,
                                                                             a.cols, storage->data);
    if (random_below(seed, 4) == 0) {
        view.data = (char *)view.data + (size_t)(size - gap) * nz_type_size(type);
        gap = -gap;
    }
    view.row_stride *= gap;
    view.col_stride *= gap;
    nz_dense packed = dense_from(ctx, a, type);
    assert_ok(ctx, nz_dense_copy(ctx, packed, view));
    nz_dense_destroy(&packed);
    return view;
}

/* Solves with any op, columns and views, and compares with LAPACK. */
static void assert_solves(nz_context *ctx, uint64_t *seed, nz_solver *solver, model a, nz_type type,
                          double tolerance)
{
    nz_op op = (nz_op)random_below(seed, 3);
    nz_type b_type = random_below(seed, 3) ? type : nz_make_type(true, nz_is_single(type));
    int cols = (int[]){1, 1, 2, 5, 17, 33}[random_below(seed, a.rows == a.cols ? 6 : 3)];
    model op_a = model_op(a, op), b = random_vectors(seed, b_type, op_a.rows, cols);
    model noise = random_vectors(seed, b_type, op_a.cols, cols),
          wanted = least_squares_of(op_a, b, type);
    nz_dense b_storage, x_storage = {0}, b_view = random_view(ctx, seed, b, b_type, &b_storage);
    bool in_place = a.rows == a.cols && random_below(seed, 3) == 0;
    nz_dense x_view = in_place ? b_view : random_view(ctx, seed, noise, b_type, &x_storage);
    assert_ok(ctx, nz_solve_op(ctx, solver, op, b_view, x_view));
    model x = model_from(ctx, x_view);
    if (!(distance(x, wanted) <= tolerance))
        fail_msg("%d by %d, %s: off by %.1e", a.rows, a.cols, nz_type_name(type),
                 distance(x, wanted));
    if (nz_solver_statistics(solver).method != NZ_METHOD_LSTSQ)
        assert_true(backward_error_of(op_a, x, b) <= 45 * nz_epsilon(type));
    nz_dense_destroy(&b_storage);
    nz_dense_destroy(&x_storage);
    for (int k = 0; k < 5; k++)
        model_free((model[]){op_a, b, noise, wanted, x}[k]);
}

static void every_method_matches_lapack(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; (int)trial < trials(320); trial++) {
        uint64_t seed = trial;
        nz_type type = (nz_type)random_below(&seed, NZ_COMPLEX64 + 1);
        nz_method method = (nz_method)(NZ_METHOD_CHOLESKY + random_below(&seed, 3));
        nz_symmetry symmetry = method == NZ_METHOD_LU                               ? NZ_GENERAL
                               : method == NZ_METHOD_LDLT && random_below(&seed, 2) ? NZ_SYMMETRIC
                                                                                    : NZ_HERMITIAN;
        int n = 4 + (int)random_below(&seed, 70), asked = (int)random_below(&seed, 5);
        model a = random_matrix(&seed, type, n, method, symmetry);
        nz_solver_options options = {.method = asked == 0   ? method
                                               : asked == 1 ? NZ_METHOD_LU
                                                            : NZ_METHOD_AUTO,
                                     .ordering =
                                         (nz_ordering)random_below(&seed, NZ_ORDERING_GIVEN),
                                     .mixed_precision = random_below(&seed, 4) == 0};
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, &options, &solver));
        for (int round = 0; round < 2; round++) { /* the second is stored in another way */
            nz_sparse *matrix =
                sparse_from(ctx, a, type, random_below(&seed, 3) ? symmetry : NZ_GENERAL, &seed);
            if (round == 0 && random_below(&seed, 2))
                assert_ok(ctx, nz_analyze_pattern(ctx, solver, nz_sparse_pattern(matrix), type));
            assert_ok(ctx, nz_factor(ctx, solver, matrix));
            nz_sparse_destroy(matrix);
            assert_solves(ctx, &seed, solver, a, type, 1000 * nz_epsilon(type));
        }
        nz_solver_stats stats = nz_solver_statistics(solver);
        assert_int_equal(stats.method, asked == 1 ? NZ_METHOD_LU : method);
        assert_int_equal(nz_is_single(stats.factor_type),
                         options.mixed_precision || nz_is_single(type));
        assert_int_equal(stats.pivot_searches, 0);
        if (stats.method != NZ_METHOD_LU && (symmetry == NZ_HERMITIAN || !nz_is_complex(type)))
            assert_int_equal(stats.inertia.negative, negative_eigenvalues_of(a));
        nz_solver_destroy(solver);
        model_free(a);
    }
    test_context_close(ctx);
}

/* A product of two sparse matrices of small integers, so that its rank is exact in every type. */
static model random_low_rank(uint64_t *seed, nz_type type, int rows, int cols, int rank)
{
    model a = model_create(rows, cols);
    for (int k = 0; k < rank; k++) {
        int i[] = {k, (int)random_below(seed, rows), (int)random_below(seed, rows)};
        int j[] = {k, (int)random_below(seed, cols), (int)random_below(seed, cols)};
        double complex left[] = {8, random_below(seed, 2) ? 1 : -1, nz_is_complex(type) ? I : 1},
                       right[] = {8, 1, -1};
        for (int p = 0; p < 9; p++)
            model_set(a, i[p / 3], j[p % 3],
                      AT(a, i[p / 3], j[p % 3]) + left[p / 3] * right[p % 3]);
    }
    return a;
}

static void least_squares_matches_lapack(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; (int)trial < trials(160); trial++) {
        uint64_t seed = trial;
        nz_type type = (nz_type)random_below(&seed, NZ_COMPLEX64 + 1);
        int rows = 1 + (int)random_below(&seed, 40),
            cols = trial % 8 ? 1 + (int)random_below(&seed, 40) : rows;
        int full = NZ_MIN(rows, cols),
            rank = random_below(&seed, 2) ? full : 1 + (int)random_below(&seed, full);
        model a = random_low_rank(&seed, type, rows, cols, rank);
        double unit = ldexp(1, (int)random_below(&seed, 41) - 20);
        for (int k = 0; k < rows * cols; k++)
            a.values[k] *= unit;
        nz_sparse *matrix = sparse_from(ctx, a, type, NZ_GENERAL, &seed);
        nz_solver *solver = NULL;
        assert_ok(ctx,
                  nz_solver_create(ctx,
                                   &(nz_solver_options){.method = rows == cols ? NZ_METHOD_LSTSQ
                                                                               : NZ_METHOD_AUTO},
                                   &solver));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        nz_sparse_destroy(matrix);
        assert_solves(ctx, &seed, solver, a, type, nz_is_single(type) ? 1e-3 : 1e-10);
        nz_solver_destroy(solver);
        model_free(a);
    }
    test_context_close(ctx);
}

/* Singular values far below the first regularization count, and those below the cutoff do not. */
static void least_squares_finds_small_singular_values(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    for (int decades = 3; decades <= 18; decades += 3) {
        uint64_t seed = (uint64_t)decades;
        model a = random_low_rank(&seed, NZ_FLOAT64, 30, 12, 12);
        for (int i = 0; i < a.rows; i++)
            AT(a, i, 5) *= pow(10, decades < 15 ? -decades : -decades - 2);
        nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        for (int round = 0; round < test_samples(2, 3); round++)
            assert_solves(ctx, &seed, solver, a, NZ_FLOAT64,
                          decades < 15 ? 1e-13 * pow(10, decades) : 1e-9);
        nz_solver_destroy(solver);
        nz_sparse_destroy(matrix);
        model_free(a);
    }
    test_context_close(ctx);
}

/* [H J^H; J 0], whose zero block is not stored. */
static model saddle_point(uint64_t *seed, nz_type type, int primal, int dual)
{
    model a = model_create(primal + dual, primal + dual);
    for (int i = 0; i < primal + dual; i++)
        for (int k = 0; k < (i < primal ? 1 : 3); k++) {
            int j = i < primal ? i : k ? (int)random_below(seed, primal) : i - primal;
            double complex value = i < primal ? 1 : k ? random_value(seed, type) / 4 : 2;
            if (!STORED(a, i, j)) {
                model_set(a, i, j, value);
                model_set(a, j, i, conj(value));
            }
        }
    model_round(a, type);
    return a;
}

static void shifts_reach_a_diagonal_that_is_not_stored(void **state)
{
    (void)state;
    enum { PRIMAL = 24, N = 36 };
    nz_context *ctx = test_context(NULL);
    for (uint64_t trial = 0; (int)trial < trials(96); trial++) {
        uint64_t seed = trial;
        nz_type type = (nz_type)random_below(&seed, NZ_COMPLEX64 + 1);
        nz_solver_options options = {.method =
                                         (nz_method[]){NZ_METHOD_AUTO, NZ_METHOD_LDLT, NZ_METHOD_LU,
                                                       NZ_METHOD_LSTSQ}[trial % 4],
                                     .no_pivoting = trial % 8 == 1};
        model a = saddle_point(&seed, type, PRIMAL, N - PRIMAL);
        nz_sparse *matrix = sparse_from(ctx, a, type, trial % 3 ? NZ_HERMITIAN : NZ_GENERAL, &seed);
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, &options, &solver));
        bool starts_unshifted = random_below(&seed, 2);
        if (starts_unshifted)
            assert_ok(ctx, (options.no_pivoting ? nz_analyze : nz_factor)(ctx, solver, matrix));
        for (int round = 0; round < 2; round++) {
            double shift[N];
            model shifted = model_op(a, NZ_OP_NONE);
            for (int i = 0; i < N; i++) {
                shift[i] = i < PRIMAL ? round : -0x1p-6;
                AT(shifted, i, i) += shift[i];
            }
            assert_ok(ctx, nz_factor_shifted(ctx, solver, matrix,
                                             nz_vector(NZ_CPU, NZ_FLOAT64, N, shift)));
            assert_solves(ctx, &seed, solver, shifted, type, 1e4 * nz_epsilon(type));
            model_free(shifted);
        }
        nz_solver_stats stats = nz_solver_statistics(solver);
        if (stats.method == NZ_METHOD_LDLT)
            assert_int_equal(stats.inertia.negative, N - PRIMAL);
        if (options.no_pivoting)
            assert_int_equal(stats.matchings + stats.pivot_searches, 0);
        if (!starts_unshifted && stats.method != NZ_METHOD_LSTSQ)
            assert_int_equal(stats.analyses, 1);
        nz_solver_destroy(solver);
        nz_sparse_destroy(matrix);
        model_free(a);
    }
    test_context_close(ctx);
}

/* Each step drives half of the barrier terms up and half down, as near the end of an optimization.
 */
static void an_interior_point_sequence_stays_off_the_host(void **state)
{
    (void)state;
    uint64_t seed = 1;
    nz_context *ctx = test_context(NULL);
    model a = saddle_point(&seed, NZ_FLOAT64, 60, 25), b = random_vectors(&seed, NZ_FLOAT64, 85, 1),
          x;
    nz_solver *solver = NULL;
    assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
    for (int step = 0; step < 16; step++) {
        for (int i = 0; i < 60; i++)
            AT(a, i, i) *= i < 25 ? 0.25 : 4;
        nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_SYMMETRIC, NULL);
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        assert_int_equal(nz_solver_statistics(solver).inertia.negative, 25);
        assert_ok(ctx, solve_model(ctx, solver, NZ_OP_NONE, b, NZ_FLOAT64, 85, &x));
        assert_true(backward_error_of(a, x, b) <= 1e-14);
        model_free(x);
        nz_sparse_destroy(matrix);
    }
    nz_solver_stats stats = nz_solver_statistics(solver);
    assert_in_range(stats.matchings + stats.pivot_searches, 0, 2);
    nz_solver_destroy(solver);
    model_free(a);
    model_free(b);
    test_context_close(ctx);
}

static void mixed_precision_widens_when_it_stalls(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    model hilbert = model_create(8, 8), b = model_create(8, 1), x;
    for (int k = 0; k < 64; k++)
        model_set(hilbert, k / 8, k % 8, 1.0 / (1 + (k >> 3) + k % 8));
    AT(b, 0, 0) = 1e-100;
    nz_sparse *matrix = sparse_from(ctx, hilbert, NZ_FLOAT64, NZ_GENERAL, NULL);
    for (nz_method method = NZ_METHOD_AUTO; method <= NZ_METHOD_LU; method++) {
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(
                           ctx, &(nz_solver_options){.method = method, .mixed_precision = true},
                           &solver));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        assert_ok(ctx, solve_model(ctx, solver, NZ_OP_NONE, b, NZ_FLOAT64, 8, &x));
        assert_true(cabs(AT(x, 0, 0) / 64e-100 - 1) < 1e-5);
        assert_int_equal(nz_solver_statistics(solver).factor_type, NZ_FLOAT64);
        model_free(x);
        nz_solver_destroy(solver);
    }
    nz_sparse_destroy(matrix);
    model_free(hilbert);
    model_free(b);
    test_context_close(ctx);
}

/* The first row and column are full, which the passes over rows treat apart. */
static void long_rows_are_summed_accurately(void **state)
{
    (void)state;
    uint64_t seed = 2;
    int n = 300;
    nz_context *ctx = test_context(NULL);
    for (nz_type type = NZ_FLOAT64; type <= NZ_COMPLEX64; type++) {
        model a = model_create(n, n);
        for (int i = n - 1; i >= 0; i--) {
            model_set(a, 0, i, random_value(&seed, type));
            model_set(a, i, 0, random_value(&seed, type));
            model_set(a, i, i, i ? 3 : n);
        }
        model_round(a, type);
        nz_sparse *matrix = sparse_from(ctx, a, type, NZ_GENERAL, &seed);
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        assert_ok(ctx, nz_factor(ctx, solver, matrix));
        assert_solves(ctx, &seed, solver, a, type, 1e4 * nz_epsilon(type));
        nz_solver_destroy(solver);
        nz_sparse_destroy(matrix);
        model_free(a);
    }
    test_context_close(ctx);
}

static void a_computed_order_can_be_given_back(void **state)
{
    (void)state;
    enum { SIDE = 30, N = SIDE * SIDE };
    int64_t order[N], entries[2];
    nz_context *ctx = test_context(NULL);
    nz_sparse *a = grid_laplacian(ctx, SIDE);
    for (int k = 0; k < 2; k++) {
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_order(ctx, nz_sparse_pattern(a), k ? NZ_ORDERING_ND : NZ_ORDERING_NATURAL,
                                order));
        assert_ok(ctx, nz_solver_create(
                           ctx, &(nz_solver_options){.permutation = order, .permutation_size = N},
                           &solver));
        assert_ok(ctx, nz_analyze(ctx, solver, a));
        assert_int_equal(nz_solver_statistics(solver).ordering, NZ_ORDERING_GIVEN);
        entries[k] = nz_solver_statistics(solver).factor_entries;
        nz_solver_destroy(solver);
    }
    assert_true(entries[1] < entries[0] * 3 / 4);
    nz_sparse_destroy(a);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_matches_lapack),
        cmocka_unit_test(least_squares_matches_lapack),
        cmocka_unit_test(least_squares_finds_small_singular_values),
        cmocka_unit_test(shifts_reach_a_diagonal_that_is_not_stored),
        cmocka_unit_test(an_interior_point_sequence_stays_off_the_host),
        cmocka_unit_test(mixed_precision_widens_when_it_stalls),
        cmocka_unit_test(long_rows_are_summed_accurately),
        cmocka_unit_test(a_computed_order_can_be_given_back),
    };
    return RUN_TESTS(tests);
}
