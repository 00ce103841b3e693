/* Batches whose members have nothing in common but the pattern. Each must fare as it would alone.
 */
#include "core/scalar.h"
#include "support/batches.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_ROWS = 14 };
enum { PLAIN, DOMINANT, TINY_DIAGONAL, SCALED, SPARSER, REPEATED_ROW, WITH_NAN, TEMPERS };

typedef struct {
    nz_type type;
    nz_symmetry symmetry;
    int n;
    bool stored[MOST_ROWS][MOST_ROWS];
} family;

static void mirror(const family *f, model a)
{
    for (int j = 0; j < f->n && f->symmetry != NZ_GENERAL; j++) {
        for (int i = j; i < f->n; i++) {
            double complex value = f->symmetry == NZ_SYMMETRIC ? AT(a, i, j)
                                   : i == j                    ? creal(AT(a, i, j))
                                                               : conj(AT(a, i, j));
            if (STORED(a, i, j))
                model_set(a, j, i, value);
            else
                AT(a, j, i) = STORED(a, j, i) = 0;
        }
    }
}

static model draw_member(uint64_t *seed, const family *f, int temper)
{
    model a = model_create(f->n, f->n);
    double scale[2][MOST_ROWS] = {{0}}, range = temper != SCALED        ? 0
                                                : nz_is_single(f->type) ? 20
                                                                        : 200;
    for (int i = 0; i < f->n; i++) {
        scale[0][i] = exp2(round(random_uniform(seed, -range, range)));
        scale[1][i] = f->symmetry != NZ_GENERAL ? scale[0][i]
                                                : exp2(round(random_uniform(seed, -range, range)));
    }
    for (int k = 0; k < f->n * f->n; k++) {
        int i = k / f->n, j = k % f->n;
        double complex value = random_value(seed, f->type);
        if (i == j)
            value = temper == TINY_DIAGONAL
                        ? 1e-14 * value
                        : value + (temper == DOMINANT || temper == SCALED) * 2.0 * f->n;
        if (temper == SPARSER && random_below(seed, 3) == 0)
            value = 0;
        if (temper == REPEATED_ROW && i == 1)
            value = AT(a, 0, j);
        if (f->stored[i][j])
            model_set(a, i, j, value * scale[0][i] * scale[1][j]);
    }
    if (temper == WITH_NAN)
        model_set(a, 0, 0, NAN);
    model_round(a, f->type);
    mirror(f, a);
    return a;
}

/* By LAPACK's LU. The condition is infinite if that meets a zero pivot. */
static nz_determinant factor_densely(model a, double *condition)
{
    model lu = model_op(a, NZ_OP_NONE);
    int pivots[MOST_ROWS];
    double complex sign = 1;
    double log_abs = 0, reciprocal = 0;
    double norm = norm_of(lu);
    if (!isnan(norm) &&
        LAPACKE_zgetrf(LAPACK_COL_MAJOR, a.rows, a.rows, lu.values, a.rows, pivots) == 0) {
        LAPACKE_zgecon(LAPACK_COL_MAJOR, 'I', a.rows, lu.values, a.rows, norm, &reciprocal);
        for (int i = 0; i < a.rows; i++) {
            sign *= AT(lu, i, i) / cabs(AT(lu, i, i)) * (pivots[i] == i + 1 ? 1 : -1);
            log_abs += log(cabs(AT(lu, i, i)));
        }
    }
    *condition = 1 / reciprocal;
    model_free(lu);
    return (nz_determinant){{creal(sign), cimag(sign)}, log_abs};
}

typedef struct {
    model a, b;
    int temper;
    nz_dense x;
    nz_member_stats factored, solved, determined;
    nz_determinant determinant;
} outcome;

static void judge_member(nz_context *ctx, const family *f, nz_op op, const outcome *o)
{
    double epsilon = nz_epsilon(f->type), condition;
    nz_determinant expected = factor_densely(o->a, &condition);
    if (o->temper == WITH_NAN)
        assert_int_equal(o->solved.status, NZ_ERR_NOT_FINITE);
    if (o->solved.status > NZ_NEAR_SINGULAR)
        assert_unchanged(ctx, o->x, o->b);
    else
        assert_solves(ctx, o->a, op, o->b, o->x,
                      condition * epsilon < 1e-3 ? f->n * condition : INFINITY);
    if (isinf(condition) && o->temper != TINY_DIAGONAL) /* which scaling may make regular */
        assert_int_not_equal(o->solved.status, NZ_OK);
    if (!(condition * epsilon < 1e-3) && o->temper != SCALED)
        return;
    assert_int_equal(o->solved.status, NZ_OK);
    assert_int_equal(o->determined.status, NZ_OK);
    if (o->temper == SCALED) {
        assert_true(o->factored.inertia.negative <= 0);
        return;
    }
    if (o->factored.inertia.negative >= 0)
        assert_int_equal(o->factored.inertia.negative, negative_eigenvalues_of(o->a));
    double error =
        fabs(o->determinant.log_abs - expected.log_abs) +
        hypot(o->determinant.sign.re - expected.sign.re, o->determinant.sign.im - expected.sign.im);
    assert_true(error <= 1000 * epsilon * (condition + fabs(expected.log_abs)));
}

/* Half of the masks skip a third of the members, and the others none. */
static void draw_mask(nz_context *ctx, uint64_t *seed, int members, uint8_t *skip)
{
    bool skips = random_below(seed, 2);
    for (int m = 0; m < members; m++)
        skip[m] = skips && random_below(seed, 3) == 0;
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, members, skip));
}

/* A member that is skipped keeps the matrix that it had. None is at first. */
static void factor_members(nz_context *ctx, nz_solver *solver, uint64_t *seed, const family *f,
                           int members, outcome *of)
{
    uint8_t skip[MOST_MEMBERS] = {0};
    int usual = (int)random_below(seed, REPEATED_ROW), temper[MOST_MEMBERS];
    models a = {.count = members};
    for (int m = 0; m < members; m++) {
        temper[m] = random_below(seed, 3) ? usual : (int)random_below(seed, TEMPERS);
        a.of[m] = draw_member(seed, f, temper[m]);
    }
    nz_sparse *matrix = batch_from(ctx, &a, f->type);
    if (of->a.values)
        draw_mask(ctx, seed, members, skip);
    assert_true(nz_factor(ctx, solver, matrix) < NZ_ERR_INVALID);
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, 0, NULL));
    for (int m = 0; m < members; m++) {
        model_free(skip[m] ? a.of[m] : of[m].a);
        if (!skip[m])
            of[m] =
                (outcome){a.of[m], .temper = temper[m], .factored = member_stats(ctx, solver, m)};
    }
    nz_sparse_destroy(matrix);
}

static void solve_members(nz_context *ctx, nz_solver *solver, uint64_t *seed, const family *f,
                          int members, outcome *of)
{
    uint8_t skip[MOST_MEMBERS];
    nz_determinant determinants[MOST_MEMBERS];
    models b = random_right_sides(seed, f->type, members, f->n, 1 + (int)random_below(seed, 2));
    nz_op op = (nz_op)random_below(seed, 3);
    nz_dense x = dense_batch_from(ctx, &b, f->type);
    draw_mask(ctx, seed, members, skip);
    assert_true(nz_solve_op(ctx, solver, op, x, x) < NZ_ERR_INVALID);
    for (int m = 0; m < members; m++)
        of[m].solved = member_stats(ctx, solver, m);
    assert_true(nz_log_determinant(ctx, solver, determinants) < NZ_ERR_INVALID);
    assert_ok(ctx, nz_context_set_mask(ctx, NZ_CPU, 0, NULL));
    for (int m = 0; m < members; m++) {
        if (skip[m]) {
            assert_unchanged(ctx, nz_member(x, m), b.of[m]);
            continue;
        }
        of[m].b = b.of[m];
        of[m].x = nz_member(x, m);
        of[m].determined = member_stats(ctx, solver, m);
        of[m].determinant = determinants[m];
        judge_member(ctx, f, op, &of[m]);
    }
    nz_dense_destroy(&x);
    models_free(&b);
}

static void no_member_is_wrong_or_refused_without_cause(void **state)
{
    (void)state;
    const char *wanted = getenv("NZ_RANDOM_BATCHES");
    long count = wanted ? strtol(wanted, NULL, 10) : test_samples(8, 200);
    nz_context *ctx = test_context(NULL);
    for (long number = 0; number < count; number++) {
        uint64_t seed = (uint64_t)number;
        family f = {(nz_type)(number % 4), (nz_symmetry)(number % 3),
                    .n = 1 + (int)random_below(&seed, MOST_ROWS)};
        double density = random_uniform(&seed, 0.1, 1);
        for (int k = 0; k < f.n * f.n; k++)
            f.stored[k / f.n][k % f.n] =
                k % (f.n + 1) == 0 || random_uniform(&seed, 0, 1) < density;
        nz_solver *solver = NULL;
        assert_ok(ctx, nz_solver_create(ctx, NULL, &solver));
        /* Of so many, a CPU's slice takes several vectors. */
        bool crowded = test_device() == NZ_CPU && number % 25 == 24 && f.n <= 8;
        int members = (crowded ? MOST_MEMBERS : 25) - (int)random_below(&seed, 24);
        outcome of[MOST_MEMBERS] = {0};
        for (int round = 0; round < 4; round++) {
            factor_members(ctx, solver, &seed, &f, members, of);
            solve_members(ctx, solver, &seed, &f, members, of);
        }
        for (int m = 0; m < members; m++)
            model_free(of[m].a);
        nz_solver_destroy(solver);
    }
    test_context_close(ctx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_member_is_wrong_or_refused_without_cause)};
    return RUN_TESTS(tests);
}
