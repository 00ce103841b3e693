/* The Schur complement and its partial solves, against dense elimination by LAPACK. */
#include "core/scalar.h"
#include "support/budget.h"
#include "support/splits.h"

#include <math.h>
#include <string.h>

static nz_context *ctx;
static uint64_t seed;
static int solved_by_columns; /* the last resort would hide a wrong update, so it is counted */

static bool watch_phases(void *user, const char *phase, double fraction)
{
    (void)user;
    solved_by_columns += strcmp(phase, "complement") == 0 && fraction == 0;
    return true;
}

static int open_context(void **state)
{
    (void)state;
    ctx = test_context(&(nz_context_options){.threads = 3, .progress = watch_phases});
    solved_by_columns = 0;
    seed = 7;
    return 0;
}

static int close_context(void **state)
{
    (void)state;
    assert_int_equal(solved_by_columns, 0);
    test_context_close(ctx);
    return 0;
}

static int below(int64_t bound)
{
    return (int)random_below(&seed, bound);
}

static void check_complement(const nz_schur *schur, model a, const split *s, double tolerance)
{
    double size;
    model wanted = condensed(a, s, a, s->unknowns, s->count, &size);
    assert_model_near(ctx, nz_schur_complement(schur), wanted, tolerance * size);
}

/* Starts from a solution, so that neither A nor S need be regular. */
static void check_partial_solves(nz_schur *schur, model given, const split *s, nz_type type,
                                 double tolerance)
{
    nz_op op = below(3);
    type = below(3) ? type : nz_make_type(true, nz_is_single(type));
    model a = model_op(given, op), x = random_vectors(&seed, type, s->n, 1 + below(3));
    model zero = model_create(x.rows, x.cols), b = residual_of(a, x, zero);
    for (int k = 0; k < x.rows * x.cols; k++)
        x.values[k] = -x.values[k];
    model x2 = part_of(x, s->unknowns, s->count, NULL, x.cols);
    nz_dense all = dense_from(ctx, b, type), g = dense_from(ctx, x2, type),
             known = dense_from(ctx, x2, type);
    double size;
    assert_ok(ctx, nz_schur_condense(ctx, schur, op, all, g));
    model wanted = condensed(a, s, b, NULL, b.cols, &size);
    assert_model_near(ctx, g, wanted, tolerance * size);
    assert_ok(ctx, nz_schur_expand(ctx, schur, op, all, known, all));
    assert_model_near(ctx, all, x, tolerance * 10);
    nz_dense_destroy(&all);
    nz_dense_destroy(&g);
    nz_dense_destroy(&known);
    model_free(a);
    model_free(b);
    model_free(x2);
    model_free(zero);
}

/* A GPU may solve for the columns where it has 2x2 pivots. */
static void excuse_pairs(const nz_schur *schur)
{
    if (test_device() == NZ_CUDA && nz_schur_statistics(schur).method == NZ_METHOD_LDLT)
        solved_by_columns = 0;
}

static nz_status factor_model(nz_schur *schur, model a, nz_type type, nz_symmetry symmetry)
{
    nz_sparse *matrix = sparse_from(ctx, a, type, symmetry, &seed);
    nz_status status = nz_schur_factor(ctx, schur, matrix);
    excuse_pairs(schur);
    nz_sparse_destroy(matrix);
    return status;
}

/* A well-conditioned interior for `method`, with anything of the same symmetry round it. */
static model bordered_matrix(const split *s, nz_type type, nz_method method, nz_symmetry symmetry,
                             double density)
{
    model a = model_create(s->n, s->n),
          inner = random_matrix(&seed, type, s->n - s->count, method, symmetry);
    for (int j = 0; j < s->n; j++)
        for (int i = method == NZ_METHOD_LU ? 0 : j; i < s->n; i++) {
            bool inside = i >= s->count && j >= s->count;
            if (inside ? !STORED(inner, i - s->count, j - s->count)
                       : random_uniform(&seed, 0, 1) > density)
                continue;
            double complex value =
                inside ? AT(inner, i - s->count, j - s->count) : 4 * random_value(&seed, type);
            value = i == j && symmetry == NZ_HERMITIAN ? creal(value) : value;
            if (method != NZ_METHOD_LU)
                model_set(a, (int)s->unknowns[j], (int)s->unknowns[i],
                          symmetry == NZ_HERMITIAN ? conj(value) : value);
            model_set(a, (int)s->unknowns[i], (int)s->unknowns[j], value);
        }
    model_round(a, type);
    model_free(inner);
    return a;
}

/* A congruence by powers of two, which keeps the pattern and the symmetry. */
static void rescale(model a, int most)
{
    for (int i = 0; i < a.rows; i++) {
        double factor = ldexp(1, below(2 * most + 1) - most);
        for (int j = 0; j < a.rows; j++) {
            AT(a, i, j) *= factor;
            AT(a, j, i) *= factor;
        }
    }
}

static void check_random_case(int round, int n, int count)
{
    nz_type type = round % 4;
    nz_method method = NZ_METHOD_CHOLESKY + round / 4 % 3;
    nz_symmetry symmetry = method == NZ_METHOD_LU                 ? NZ_GENERAL
                           : method == NZ_METHOD_LDLT && below(2) ? NZ_SYMMETRIC
                                                                  : NZ_HERMITIAN;
    split s = random_split(&seed, n, count), order = random_split(&seed, n, 0);
    model a = bordered_matrix(&s, type, method, symmetry, below(4) ? 2.0 / (n + 1) : 0.3);
    nz_solver_options options = {.method = below(2) ? method : NZ_METHOD_AUTO,
                                 .ordering = below(6),
                                 .mixed_precision = below(2)};
    if (options.ordering == NZ_ORDERING_GIVEN)
        options.permutation = order.unknowns, options.permutation_size = n;
    nz_schur *schur = schur_on(ctx, &s, &options);
    double tolerance = 200 * nz_epsilon(type);
    for (int again = 0; again < 2; again++) {
        assert_ok(ctx, factor_model(schur, a, type, below(2) ? symmetry : NZ_GENERAL));
        check_complement(schur, a, &s, tolerance);
        check_partial_solves(schur, a, &s, type, tolerance * (1 + 20 * again));
        assert_int_equal(nz_schur_statistics(schur).pivot_searches, 0);
        rescale(a, 1);
    }
    nz_schur_destroy(schur);
    model_free(a);
}

static void random_systems_match(void **state)
{
    (void)state;
    for (int round = 0; round < test_samples(48, 360); round++) {
        int n = below(round % 5 ? 50 : 6);
        check_random_case(round, n, below(n + 1));
    }
}

/* Fronts of several tiles, and a root that a team shares. */
static void large_systems_match(void **state)
{
    (void)state;
    for (int round = 0; round < 12; round += test_is_brief() ? 5 : 1)
        check_random_case(round, test_is_brief() ? 260 : 500,
                          test_is_brief() ? 90
                          : round % 5     ? 270
                                          : 7);
}

/* A grid without a fixed point, whose first row is the interface. */
static model floating_grid(int side)
{
    model a = model_create(side * side, side * side);
    for (int i = 0; i < a.rows; i++)
        for (int step = 1; step <= side; step *= side)
            if (i / step % side > 0) {
                model_set(a, i, i - step, -1);
                model_set(a, i - step, i, -1);
                model_set(a, i, i, AT(a, i, i) + 1);
                model_set(a, i - step, i - step, AT(a, i - step, i - step) + 1);
            }
    return a;
}

static void a_floating_subdomain_has_a_singular_complement(void **state)
{
    (void)state;
    enum { SIDE = 16 };
    model a = floating_grid(SIDE);
    split s = first_of(SIDE * SIDE, SIDE);
    nz_schur *schur = schur_on(ctx, &s, &(nz_solver_options){.method = NZ_METHOD_CHOLESKY});
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_SYMMETRIC, &seed);
    assert_ok(ctx, nz_schur_factor(ctx, schur, matrix));
    check_complement(schur, a, &s, 1e-14);
    check_partial_solves(schur, a, &s, NZ_FLOAT64, 1e-13);
    model first = model_from(ctx, nz_schur_complement(schur));
    for (int i = 0; i < SIDE; i++) {
        double complex sum = 0;
        for (int j = 0; j < SIDE; j++) {
            sum += AT(first, i, j);
            assert_true(AT(first, i, j) == AT(first, j, i));
        }
        assert_true(cabs(sum) < 1e-13);
    }
    assert_ok(ctx, nz_schur_factor(ctx, schur, matrix));
    int64_t allocations = test_allocations(ctx);
    assert_ok(ctx, nz_schur_factor(ctx, schur, matrix));
    assert_int_equal(test_allocations(ctx), allocations);
    assert_model_near(ctx, nz_schur_complement(schur), first, 0);
    assert_int_equal(nz_schur_statistics(schur).analyses, 1);
    assert_int_equal(nz_schur_statistics(schur).inertia.positive, SIDE * SIDE - SIDE);
    nz_sparse_destroy(matrix);
    nz_schur_destroy(schur);
    model_free(a);
}

/* Many small interiors, some of which touch nothing, as when points or elements are eliminated. */
static void separate_interiors_are_summed(void **state)
{
    (void)state;
    for (int unsymmetric = 0; unsymmetric < 2; unsymmetric++) {
        split s = first_of(test_is_brief() ? 300 : MOST, 40);
        model a = model_create(s.n, s.n);
        for (int i = s.count; i < s.n; i++) {
            model_set(a, i, i, 3 + below(3));
            if (i > s.count && below(3) == 0)
                model_set(a, i, i - 1, 1), model_set(a, i - 1, i, 1);
            for (int links = below(3); links > 0; links--) {
                int j = 3 + below(s.count - 3);
                model_set(a, i, j, -1);
                model_set(a, unsymmetric ? 1 + below(s.count - 1) : j, i, -1);
            }
        }
        nz_schur *schur = schur_on(ctx, &s, NULL);
        assert_ok(ctx, factor_model(schur, a, NZ_FLOAT64, NZ_GENERAL));
        check_complement(schur, a, &s, 1e-14);
        check_partial_solves(schur, a, &s, NZ_FLOAT64, 1e-13);
        nz_schur_destroy(schur);
        model_free(a);
    }
}

/* The first of three unknowns is the interface. */
static nz_status factor_three(nz_schur *schur, const double *values)
{
    model a = model_of(3, 3, values);
    for (int k = 0; k < 9; k++)
        a.stored[k] = true;
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    nz_status status = nz_schur_factor(ctx, schur, matrix);
    split s = first_of(3, 1);
    if (status == NZ_OK)
        check_complement(schur, a, &s, 1e-14);
    assert_int_equal(nz_schur_complement(schur).rows, status <= NZ_NEAR_SINGULAR ? 1 : -1);
    nz_sparse_destroy(matrix);
    model_free(a);
    return status;
}

static void only_the_interior_decides(void **state)
{
    (void)state;
    split s = first_of(3, 1);
    nz_schur *schur = schur_on(ctx, &s, NULL),
             *definite = schur_on(ctx, &s, &(nz_solver_options){.method = NZ_METHOD_CHOLESKY});
    assert_ok(ctx, factor_three(schur, (double[]){-5, 1, 2, 1, 4, 1, 2, 1, 3}));
    assert_int_equal(nz_schur_statistics(schur).method, NZ_METHOD_CHOLESKY);
    /* The whole is regular, by a pivot that crosses the split. */
    assert_status(ctx, NZ_ERR_SINGULAR, factor_three(schur, (double[]){0, 0, 1, 0, 1, 0, 1, 0, 0}));
    assert_int_equal(nz_schur_statistics(schur).failed_column, 2);
    assert_status(ctx, NZ_NEAR_SINGULAR,
                  factor_three(schur, (double[]){0, 0, 1, 0, 1, 1, 1, 1, 1 + 0x1p-52}));
    assert_ok(ctx, factor_three(schur, (double[]){1, 1e9, 1, 1e9, 1e-18, 1, 1, 1, 1e-18}));
    /* Only the coupling is unsymmetric. */
    assert_ok(ctx, factor_three(schur, (double[]){5, 1, 2, 7, 4, 1, 2, 1, 3}));
    assert_int_equal(nz_schur_statistics(schur).method, NZ_METHOD_LU);
    assert_status(ctx, NZ_ERR_NOT_FINITE,
                  factor_three(schur, (double[]){NAN, 1, 2, 7, 4, 1, 2, 1, 3}));
    assert_status(ctx, NZ_ERR_INACCURATE,
                  factor_three(schur, (double[]){0, 1e200, 0, 1e200, 1, 0, 0, 0, 1}));
    solved_by_columns = 0;

    assert_status(ctx, NZ_ERR_NOT_SYMMETRIC,
                  factor_three(definite, (double[]){5, 1, 2, 7, 4, 1, 2, 1, 3}));
    assert_status(ctx, NZ_ERR_NOT_POSITIVE_DEFINITE,
                  factor_three(definite, (double[]){5, 1, 2, 1, 4, 0, 2, 0, -3}));
    assert_int_equal(nz_schur_statistics(definite).failed_column, 2);
    /* A named method puts up with this much asymmetry, which the factor does not have. */
    assert_ok(ctx, factor_three(definite, (double[]){5, 1, 2, 1 + 1e-9, 4, 1, 2, 1, 3}));
    assert_int_equal(solved_by_columns--, 1);
    nz_schur_destroy(schur);
    nz_schur_destroy(definite);
}

static void a_real_interior_keeps_a_complex_symmetric_coupling(void **state)
{
    (void)state;
    split s = first_of(3, 1);
    model a = model_of(3, 3, (double[]){5, 0, 0, 0, 4, 1, 0, 1, 3});
    model_set(a, 0, 1, 1 + 2 * I);
    model_set(a, 1, 0, 1 + 2 * I);
    nz_schur *schur = schur_on(ctx, &s, NULL);
    assert_ok(ctx, factor_model(schur, a, NZ_COMPLEX128, NZ_GENERAL));
    assert_int_equal(nz_schur_statistics(schur).method, NZ_METHOD_LDLT);
    check_complement(schur, a, &s, 1e-15);
    nz_schur_destroy(schur);
    model_free(a);
}

/* Entries of like size and either sign, so that pivots cancel whatever the matching is. */
static void draw_cancelling_values(model a, bool symmetric)
{
    for (int j = 0; j < a.rows; j++)
        for (int i = 0; i < a.rows; i++)
            if (STORED(a, i, j))
                AT(a, i, j) = symmetric && i < j
                                  ? AT(a, j, i)
                                  : 2 * below(2) - 1 + random_uniform(&seed, 0, 1e-9);
}

static void stale_pivots_are_renewed(void **state)
{
    (void)state;
    int64_t searches = 0;
    for (int round = 0; round < (test_is_brief() ? 4 : 20); round++) {
        model a = floating_grid(16);
        split s = random_split(&seed, a.rows, 1 + below(20));
        nz_schur *schur = schur_on(ctx, &s, NULL);
        for (int again = 0; again < 3; again++) {
            nz_sparse *matrix =
                sparse_from(ctx, a, round % 4 < 2 ? NZ_FLOAT64 : NZ_COMPLEX128, NZ_GENERAL, NULL);
            assert_ok(ctx, nz_schur_factor(ctx, schur, matrix));

            excuse_pairs(schur);
            check_complement(schur, a, &s, 1e-11);
            nz_sparse_destroy(matrix);
            draw_cancelling_values(a, round % 2);
        }
        searches += nz_schur_statistics(schur).pivot_searches;
        nz_schur_destroy(schur);
        model_free(a);
    }
    assert_true(searches > 0);
}

/* The interior is a 2x2 pivot, and its two couplings differ so much that neither may share the
 * other's rounding errors. */
static void unlike_couplings_to_a_pair_stay_apart(void **state)
{
    (void)state;
    split s = first_of(3, 1);
    for (int power = 1; power < 24; power += test_stride()) {
        double large = exp(power);
        model a = model_of(3, 3, (double[]){1, large, 1 / large, large, 0, 1, 1 / large, 1, 0});
        nz_schur *schur = schur_on(ctx, &s, NULL);
        assert_ok(ctx, factor_model(schur, a, NZ_FLOAT64, NZ_SYMMETRIC));
        assert_model_near(ctx, nz_schur_complement(schur), model_of(1, 1, (double[]){-1}), 1e-12);
        nz_schur_destroy(schur);
        model_free(a);
    }
}

static void wrong_calls_are_refused(void **state)
{
    (void)state;
    nz_schur *schur = NULL;
    double b[3] = {1, 2, NAN}, g[3] = {0};
    nz_dense all = nz_vector(NZ_CPU, NZ_FLOAT64, 3, b), one = nz_vector(NZ_CPU, NZ_FLOAT64, 1, g);
    assert_status(ctx, NZ_ERR_INVALID, nz_schur_create(ctx, NULL, 3, (int64_t[]){4, 1, 4}, &schur));
    assert_status(ctx, NZ_ERR_INVALID, nz_schur_create(ctx, NULL, 1, (int64_t[]){-1}, &schur));
    assert_status(ctx, NZ_ERR_INVALID, nz_schur_create(ctx, NULL, 1, NULL, &schur));
    assert_status(
        ctx, NZ_ERR_INVALID,
        nz_schur_create(ctx, &(nz_solver_options){.method = NZ_METHOD_LSTSQ}, 0, NULL, &schur));
    assert_null(schur);
    assert_ok(ctx, nz_schur_create(ctx, NULL, 1, (int64_t[]){2}, &schur));
    assert_status(ctx, NZ_ERR_STATE, nz_schur_condense(ctx, schur, NZ_OP_NONE, all, one));
    model models[] = {model_of(3, 2, (double[]){1, 2, 3, 4, 5, 6}),
                      model_of(2, 2, (double[]){1, 2, 3, 4}),
                      model_of(3, 3, (double[]){4, 1, 0, 1, 4, 1, 0, 1, 4}),
                      model_of(3, 3, (double[]){4, 0, 1, 0, 4, 1, 1, 1, 4})};
    const nz_status statuses[] = {NZ_ERR_SHAPE, NZ_ERR_SHAPE, NZ_OK, NZ_ERR_PATTERN};
    for (int k = 0; k < 4; k++)
        assert_status(ctx, statuses[k], factor_model(schur, models[k], NZ_FLOAT64, NZ_GENERAL));
    assert_status(ctx, NZ_ERR_TYPE, factor_model(schur, models[2], NZ_FLOAT32, NZ_GENERAL));
    assert_status(ctx, NZ_ERR_INVALID, nz_dense_scale(ctx, nz_real(2), nz_schur_complement(schur)));
    assert_status(ctx, NZ_ERR_NOT_FINITE, nz_schur_condense(ctx, schur, NZ_OP_NONE, all, one));
    assert_status(ctx, NZ_ERR_NOT_FINITE,
                  nz_schur_expand(ctx, schur, NZ_OP_NONE, all, nz_row_range(all, 2, 1), all));
    assert_status(ctx, NZ_ERR_SHAPE, nz_schur_condense(ctx, schur, NZ_OP_NONE, all, all));
    assert_status(ctx, NZ_ERR_SHAPE, nz_schur_expand(ctx, schur, NZ_OP_NONE, one, one, all));
    assert_status(ctx, NZ_ERR_INVALID, nz_schur_condense(ctx, schur, 3, all, one));
    assert_true(g[0] == 0 && b[0] == 1 && b[1] == 2);
    assert_ok(ctx, nz_schur_expand(ctx, schur, NZ_OP_NONE, all, one, all));
    assert_true(fabs(b[0] - 2.0 / 15) + fabs(b[1] - 7.0 / 15) + fabs(b[2]) < 1e-15);
    all.type = one.type = NZ_FLOAT32;
    assert_status(ctx, NZ_ERR_TYPE, nz_schur_condense(ctx, schur, NZ_OP_NONE, all, one));
    for (int k = 0; k < 4; k++)
        model_free(models[k]);
    nz_schur_destroy(schur);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)
    const struct CMUnitTest tests[] = {
        TEST(random_systems_match),
        TEST(large_systems_match),
        TEST(a_floating_subdomain_has_a_singular_complement),
        TEST(separate_interiors_are_summed),
        TEST(only_the_interior_decides),
        TEST(a_real_interior_keeps_a_complex_symmetric_coupling),
        TEST(stale_pivots_are_renewed),
        TEST(unlike_couplings_to_a_pair_stay_apart),
        TEST(wrong_calls_are_refused),
    };
    return RUN_TESTS(tests);
}
