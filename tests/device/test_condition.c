/* The condition estimate against the inverse that LAPACK gives. */
#include "core/scalar.h"
#include "support/problem.h"

#include <lapacke.h>
#include <math.h>

/* In the 1-norm. */
static double condition_of(model a)
{
    int pivots[64];
    model inverse = model_op(a, NZ_OP_NONE);
    assert_true(a.rows <= 64);
    assert_int_equal(
        0, LAPACKE_zgetrf(LAPACK_COL_MAJOR, a.rows, a.rows, inverse.values, a.rows, pivots));
    assert_int_equal(0, LAPACKE_zgetri(LAPACK_COL_MAJOR, a.rows, inverse.values, a.rows, pivots));
    double condition =
        LAPACKE_zlange(LAPACK_COL_MAJOR, '1', a.rows, a.rows, a.values, a.rows) *
        LAPACKE_zlange(LAPACK_COL_MAJOR, '1', a.rows, a.rows, inverse.values, a.rows);
    model_free(inverse);
    return condition;
}

/* Frees the model. */
static nz_status estimate_for(nz_context *ctx, model a, nz_type type, nz_op op, double *condition)
{
    nz_sparse *matrix = sparse_from(ctx, a, type, NZ_GENERAL, NULL);
    nz_solver *solver = NULL;
    assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
    assert_ok(ctx, nz_factor(ctx, solver, matrix));
    nz_status status = nz_estimate_condition(ctx, solver, op, condition);
    nz_solver_destroy(solver);
    nz_sparse_destroy(matrix);
    model_free(a);
    return status;
}

/* Powers of two, which the solver's own scaling would take out again. */
static void scale_unevenly(uint64_t *seed, model a, bool symmetrically)
{
    for (int i = 0; i < a.rows; i++) {
        double row = ldexp(1, (int)random_below(seed, 5));
        double col = symmetrically ? row : ldexp(1, (int)random_below(seed, 5));
        for (int j = 0; j < a.rows; j++) {
            AT(a, i, j) *= row;
            AT(a, j, i) *= col;
        }
    }
}

static void estimates_are_close_lower_bounds(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    uint64_t seed = 11;
    int rounds = test_samples(36, 720), exact = 0;
    for (int round = 0; round < rounds; round++) {
        nz_type type = round % 4;
        nz_method method = NZ_METHOD_CHOLESKY + round / 4 % 3;
        nz_op op = round / 12 % 3;
        nz_symmetry symmetry =
            method == NZ_METHOD_LDLT && random_below(&seed, 2) ? NZ_SYMMETRIC : NZ_HERMITIAN;
        model a = random_matrix(&seed, type, 1 + (int)random_below(&seed, 60), method, symmetry);
        scale_unevenly(&seed, a, method != NZ_METHOD_LU);
        model turned = model_op(a, op);
        double wanted = condition_of(turned), found;
        model_free(turned);
        assert_ok(ctx, estimate_for(ctx, a, type, op, &found));
        if (!(found <= wanted * 1.001 && found >= wanted / 3))
            fail_msg("round %d: %g for %g", round, found, wanted);
        exact += found >= wanted * 0.999;
    }
    assert_true(exact >= 0.75 * rounds);
    test_context_close(ctx);
}

static void the_whole_range_is_covered(void **state)
{
    (void)state;
    static const struct {
        nz_type type;
        double first, second, condition;
    } cases[] = {
        {NZ_FLOAT64, 0x1p1020, 0x1p1000, 0x1p20},  {NZ_FLOAT64, 0x1p-1000, 0x1p-1020, 0x1p20},
        {NZ_FLOAT64, 0x1p400, -0x1p-400, 0x1p800}, {NZ_FLOAT64, 0x1p900, 0x1p-900, INFINITY},
        {NZ_FLOAT32, 0x1p-100, -0x1p-120, 0x1p20}, {NZ_FLOAT32, 0x1p100, 0x1p-100, 0x1p200}};
    nz_context *ctx = test_context(NULL);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        double found;
        model a = model_of(2, 2, (double[]){cases[k].first, 0, 0, cases[k].second});
        assert_ok(ctx, estimate_for(ctx, a, cases[k].type, NZ_OP_NONE, &found));
        assert_true(found == cases[k].condition || fabs(found / cases[k].condition - 1) < 1e-5);
    }
    test_context_close(ctx);
}

static void odd_matrices_and_states_get_their_answer(void **state)
{
    (void)state;
    nz_context *ctx = test_context(NULL);
    double found = -1;
    assert_status(ctx, NZ_ERR_STATE,
                  estimate_for(ctx, model_of(2, 1, (double[]){1, 2}), NZ_FLOAT64, 0, &found));
    assert_status(ctx, NZ_ERR_INVALID,
                  estimate_for(ctx, model_of(1, 1, (double[]){1}), NZ_FLOAT64, 3, &found));
    nz_solver *solver = NULL;
    assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
    assert_status(ctx, NZ_ERR_STATE, nz_estimate_condition(ctx, solver, NZ_OP_NONE, &found));
    assert_true(found == -1);

    model a = model_of(2, 2, (double[]){0, 1, 2, 0});
    nz_sparse *matrix = sparse_from(ctx, a, NZ_FLOAT64, NZ_GENERAL, NULL);
    assert_ok(ctx, nz_factor_shifted(ctx, solver, matrix,
                                     nz_vector(NZ_CPU, NZ_FLOAT64, 2, (double[]){4, 3})));
    assert_ok(ctx, nz_estimate_condition(ctx, solver, NZ_OP_NONE, &found));
    assert_true(fabs(found - 3) < 1e-14);

    assert_ok(ctx, estimate_for(ctx, model_create(0, 0), NZ_FLOAT64, NZ_OP_NONE, &found));
    assert_true(found == 1);
    assert_status(
        ctx, NZ_NEAR_SINGULAR,
        estimate_for(ctx, model_of(2, 2, (double[]){1, 1, 1, 1 + 0x1p-52}), NZ_FLOAT64, 0, &found));
    assert_true(found > 1e15);
    model_free(a);
    nz_sparse_destroy(matrix);
    nz_solver_destroy(solver);
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(estimates_are_close_lower_bounds),
        cmocka_unit_test(the_whole_range_is_covered),
        cmocka_unit_test(odd_matrices_and_states_get_their_answer),
    };
    return RUN_TESTS(tests);
}
