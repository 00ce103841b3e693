/* The Schur complement of badly scaled matrices, and under the scales of earlier ones. */
#include "core/scalar.h"
#include "support/splits.h"

#include <lapacke.h>
#include <math.h>

static nz_context *ctx;
static uint64_t seed;

static int below(int64_t bound)
{
    return (int)random_below(&seed, bound);
}

/* 1 + |op(A11)^-1 op(A)12|, or infinity if that is too large for anything to be promised. */
static double amplification(model given, const split *s, nz_op op, nz_type type)
{
    const int64_t *interior = s->unknowns + s->count;
    int rest = s->n - s->count, pivots[MOST];
    model a = model_op(given, op), a11 = part_of(a, interior, rest, interior, rest);
    model y = part_of(a, interior, rest, s->unknowns, s->count);
    double norm = norm_of(a11), reciprocal = 0;
    if (LAPACKE_zgesv(LAPACK_COL_MAJOR, rest, s->count, a11.values, rest, pivots, y.values, rest) ==
        0)
        LAPACKE_zgecon(LAPACK_COL_MAJOR, 'I', rest, a11.values, rest, norm, &reciprocal);
    double result = reciprocal > 1e3 * nz_epsilon(type) ? 1 + norm_of(y) : INFINITY;
    model_free(a);
    model_free(a11);
    model_free(y);
    return result;
}

/* New values for the stored entries, with a diagonal that is often tiny. */
static void draw_hard_values(model a, nz_type type, bool symmetric)
{
    double diagonal = pow(10, -4 * below(4));
    for (int j = 0; j < a.rows; j++)
        for (int i = 0; i < a.rows; i++)
            if (STORED(a, i, j))
                AT(a, i, j) = symmetric && i < j
                                  ? AT(a, j, i)
                                  : random_value(&seed, type) * (i == j && below(2) ? diagonal : 1);
    model_round(a, type);
}

/* Factors `a` under random scales, which are taken out of the complement again. */
static void check_scaled(nz_schur *schur, model a, const split *s, nz_type type, bool symmetric)
{
    int most = (nz_is_single(type) ? 8 : 80) * below(3), row[MOST] = {0}, col[MOST] = {0};
    for (int i = 0; i < s->n; i++) {
        row[i] = below(2 * most + 1) - most;
        col[i] = symmetric ? row[i] : below(2 * most + 1) - most;
    }
    model scaled = model_op(a, NZ_OP_NONE);
    for (int k = 0; k < s->n * s->n; k++)
        scaled.values[k] *= ldexp(1, row[k % s->n] + col[k / s->n]);
    nz_sparse *matrix = sparse_from(ctx, scaled, type, NZ_GENERAL, NULL);
    nz_status status = nz_schur_factor(ctx, schur, matrix);
    nz_sparse_destroy(matrix);
    model_free(scaled);
    double size, bound = norm_of(a) * amplification(a, s, NZ_OP_NONE, type) *
                         amplification(a, s, NZ_OP_TRANSPOSE, type);
    if (!isfinite(bound))
        return;
    assert_ok(ctx, status);
    model got = model_from(ctx, nz_schur_complement(schur)),
          wanted = condensed(a, s, a, s->unknowns, s->count, &size);
    for (int k = 0; k < s->count * s->count; k++) {
        double unscale = ldexp(1, -row[s->unknowns[k % s->count]] - col[s->unknowns[k / s->count]]);
        double error = cabs(got.values[k] * unscale - wanted.values[k]) / bound / nz_epsilon(type);
        if (!(error <= 1000))
            fail_msg("an error of %g epsilons", error);
    }
    model_free(got);
    model_free(wanted);
}

static void hard_systems_are_right(void **state)
{
    (void)state;
    ctx = test_context(&(nz_context_options){.threads = 3});
    seed = 7;
    int rounds = test_samples(16, 800) * (test_effort() == FULL_EFFORT ? 50 : 1);
    for (int round = 0; round < rounds; round++) {
        nz_type type = round % 4;
        bool symmetric = round / 4 % 2;
        int n = 3 + below(round % 3 ? 12 : 60);
        split s = random_split(&seed, n, 1 + below(n / 3));
        model a = model_create(n, n);
        for (int k = 0, entries = n * (2 + below(3)); k < entries; k++) {
            int i = k < n ? k : below(n), j = k < n ? k : below(n);
            STORED(a, i, j) = true;
            STORED(a, j, i) |= symmetric;
        }
        nz_schur *schur = schur_on(ctx, &s, NULL);
        for (int again = 0; again < 3; again++) {
            draw_hard_values(a, type, symmetric);
            check_scaled(schur, a, &s, type, symmetric);
        }
        nz_schur_destroy(schur);
        model_free(a);
    }
    test_context_close(ctx);
}

/* The scales that the first matrix leaves are mild. Under them the second's first pivot is
 * acceptable, but brings in terms that dwarf the complement. */
static void terms_that_cancel_leave_no_trace(void **state)
{
    (void)state;
    ctx = test_context(&(nz_context_options){.threads = 3});
    seed = 7;
    split s = first_of(3, 1);
    for (int round = 0; round < test_samples(10, 100); round++) {
        double large = random_uniform(&seed, 1e3, 1e4), small = 1 / large, tiny = small * small;
        double pivot = random_uniform(&seed, -1, -0.1);
        model easy = model_of(3, 3, (double[]){1, 1, 1, 1, -3, 1, 1, 1, 2});
        model a = model_of(3, 3, (double[]){1, large, small, large, pivot, 1, small, 1, tiny});
        nz_schur *schur = schur_on(ctx, &s, NULL);
        for (int k = 0; k < 2; k++) {
            nz_sparse *matrix = sparse_from(ctx, k ? a : easy, NZ_FLOAT64, NZ_SYMMETRIC, &seed);
            assert_ok(ctx, nz_schur_factor(ctx, schur, matrix));
            nz_sparse_destroy(matrix);
        }
        assert_model_near(ctx, nz_schur_complement(schur), model_of(1, 1, (double[]){0}), 1e-11);
        nz_schur_destroy(schur);
        model_free(easy);
        model_free(a);
    }
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_systems_are_right),
        cmocka_unit_test(terms_that_cancel_leave_no_trace),
    };
    return RUN_TESTS(tests);
}
