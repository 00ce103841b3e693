/* The scripts of trial.h for the solver and what is built on it. */
#include "support/trial.h"

#include "core/scalar.h"
#include "support/problem.h"

#include <stdlib.h>

static void order(trial *t)
{
    const nz_sparse *a = trial_system(t, NZ_METHOD_LU);
    int64_t *permutation = calloc(describe(a).rows, sizeof *permutation);
    for (nz_ordering ordering = NZ_ORDERING_ND; ordering <= NZ_ORDERING_COLAMD; ordering++) {
        STEP(t, nz_order(t->ctx, nz_sparse_pattern(a), ordering, permutation));
        t->numbers[ordering] = (double)permutation[7];
    }
    nz_solver_options options = {.permutation = permutation, .permutation_size = describe(a).rows};
    nz_dense x = trial_dense(t, describe(a).rows, 1, 1);
    STEP(t, nz_solve_once(t->ctx, &options, a, x, x, NULL));
    free(permutation);
}

/* Leaves t->solver factored, and gives a right-hand side to solve for in place. */
static nz_dense factor(trial *t, const nz_sparse *a, nz_solver_options options, int64_t cols)
{
    nz_dense x = trial_dense(t, describe(a).rows, cols, 1);
    STEP(t, nz_solver_create(t->ctx, &options, &t->solver));
    STEP(t, nz_factor(t->ctx, t->solver, a));
    return x;
}

static void solve_by(trial *t, nz_method method)
{
    const nz_sparse *a = trial_system(t, method);
    nz_solver_options options = {.ordering = t->setup.large ? NZ_ORDERING_ND : NZ_ORDERING_AUTO,
                                 .mixed_precision = t->batch > 1};
    nz_dense x = factor(t, a, options, t->setup.variant == 2 ? 70 : 2);
    nz_op op = trial_op(t);
    STEP(t, nz_solve_op(t->ctx, t->solver, op, x, x));
    STEP(t, nz_factor(t->ctx, t->solver, a));
    STEP(t, nz_solve(t->ctx, t->solver, x, x));
    t->numbers[0] = (double)nz_solver_statistics(t->solver).inertia.negative;
}

static void cholesky(trial *t)
{
    solve_by(t, NZ_METHOD_CHOLESKY);
}

static void ldlt(trial *t)
{
    solve_by(t, NZ_METHOD_LDLT);
}

static void lu(trial *t)
{
    solve_by(t, NZ_METHOD_LU);
}

/* A solver that follows its matrix: from a bare pattern, to other kinds, and to a shift. */
static void change_kind(trial *t)
{
    const nz_sparse *a = trial_system(t, NZ_METHOD_CHOLESKY);
    nz_dense x = trial_dense(t, describe(a).rows, 1, 1);
    nz_dense shift = nz_vector(NZ_CPU, NZ_FLOAT64, x.rows, &(double){0.5});
    shift.row_stride = 0;
    STEP(t, nz_solver_create(t->ctx, NULL, &t->solver));
    STEP(t, nz_analyze(t->ctx, t->solver, a));
    STEP(t, nz_analyze_pattern(t->ctx, t->solver, nz_sparse_pattern(a), t->type));
    for (nz_method method = NZ_METHOD_CHOLESKY; method <= NZ_METHOD_LU; method++) {
        a = trial_system(t, method);
        STEP(t, nz_factor(t->ctx, t->solver, a));
        STEP(t, nz_solve(t->ctx, t->solver, x, x));
    }
    STEP(t, nz_factor_shifted(t->ctx, t->solver, a, shift));
    STEP(t, nz_solve(t->ctx, t->solver, x, x));
}

static void escalate(trial *t)
{
    model growth = growth_matrix(&t->seed, nz_is_single(t->type) ? 60 : 130);
    const nz_sparse *a = trial_adopt(t, sparse_from(t->calm, growth, t->type, NZ_GENERAL, NULL));
    nz_solver_options options = {.ordering = NZ_ORDERING_NATURAL, .mixed_precision = t->batch > 1};
    nz_dense x = factor(t, a, options, 1);
    STEP(t, nz_solve(t->ctx, t->solver, x, x));
    model_free(growth);
}

static void least_squares(trial *t)
{
    int64_t rows = t->size, cols = t->size / 2;
    nz_dense b = factor(t, trial_matrix(t, rows, cols, 1), (nz_solver_options){0}, 2);
    nz_dense x = trial_dense(t, cols, 2, 1);
    STEP(t, nz_solve(t->ctx, t->solver, b, x));
    STEP(t, nz_solve_op(t->ctx, t->solver, NZ_OP_ADJOINT, x, b));
}

static void queue(trial *t)
{
    const nz_sparse *a = trial_system(t, NZ_METHOD_LU);
    nz_dense b = factor(t, a, (nz_solver_options){0}, 1), x = trial_packed(t, t->type, b.rows, 1);
    STEP(t, nz_dense_copy(t->ctx, b, x));
    STEP(t, nz_solve(t->ctx, t->solver, x, x));
    STEP(t, nz_factor_async(t->ctx, t->solver, a));
    STEP(t, nz_solve_async(t->ctx, t->solver, NZ_OP_NONE, x, x));
    STEP(t, nz_solver_wait(t->ctx, t->solver));
}

/* Members that differ in kind, and so in their plans. One that fails leaves the others solved, so
 * x cannot be b. */
static void batch(trial *t)
{
    enum { MEMBERS = 5 };
    const nz_sparse *kinds[] = {trial_system(t, NZ_METHOD_CHOLESKY), trial_system(t, NZ_METHOD_LU)};
    nz_dense values = trial_dense(t, describe(kinds[0]).entries, 1, MEMBERS);
    nz_dense b = trial_dense(t, describe(kinds[0]).rows, 1, MEMBERS);
    nz_dense x = trial_dense(t, b.rows, 1, MEMBERS);
    for (int m = 0; m < MEMBERS; m++)
        STEP(t, nz_dense_copy(t->ctx, nz_sparse_values(kinds[m == 3]), nz_member(values, m)));
    nz_member_stats stats = {0};
    STEP(t,
         nz_sparse_on_pattern(t->ctx, nz_sparse_pattern(kinds[0]), values, NZ_BORROW, t->sparse));
    STEP(t, nz_solver_create(t->ctx, NULL, &t->solver));
    for (int round = 0; round < 2; round++) {
        STEP(t, nz_factor(t->ctx, t->solver, t->sparse[0]));
        STEP(t, nz_solve(t->ctx, t->solver, b, x));
    }
    STEP(t, nz_solver_member_statistics(t->ctx, t->solver, 3, 1, &stats));
    STEP(t, nz_solver_copy_member(t->ctx, t->solver, 3, &t->second_solver));
    STEP(t, nz_solve(t->ctx, t->second_solver, nz_member(x, 3), nz_member(x, 3)));
    t->numbers[0] = stats.method;
}

static void condition(trial *t)
{
    double estimate = 0;
    factor(t, trial_system(t, NZ_METHOD_LU), (nz_solver_options){0}, 1);
    STEP(t, nz_estimate_condition(t->ctx, t->solver, NZ_OP_TRANSPOSE, &estimate));
    t->numbers[0] = estimate;
}

static nz_method any_method(const trial *t)
{
    return (nz_method)(NZ_METHOD_CHOLESKY + t->setup.variant % 3);
}

/* A mixed-precision factor has to be replaced first. */
static void determinant_and_inverse(trial *t)
{
    const nz_sparse *a = trial_system(t, any_method(t));
    nz_dense values = trial_dense(t, describe(a).entries, 1, 1);
    nz_determinant found = {0};
    factor(t, a, (nz_solver_options){.mixed_precision = t->setup.variant == 2}, 1);
    STEP(t, nz_log_determinant(t->ctx, t->solver, &found));
    STEP(t, nz_selected_inverse(t->ctx, t->solver, NZ_OP_NONE, values));
    t->numbers[0] = found.log_abs;
}

/* An unsymmetric pattern makes the solver move to another. */
static void unsymmetric_inverse(trial *t)
{
    const nz_sparse *a = trial_matrix(t, t->size, t->size, 1);
    nz_dense values = trial_dense(t, describe(a).entries, 1, 1);
    nz_dense x = factor(t, a, (nz_solver_options){0}, 1);
    STEP(t, nz_selected_inverse(t->ctx, t->solver, NZ_OP_NONE, values));
    STEP(t, nz_solve(t->ctx, t->solver, x, x));
}

static void export_factors(trial *t)
{
    nz_dense x = factor(t, trial_system(t, any_method(t)), (nz_solver_options){0}, 2);
    nz_factor_parts parts = {(nz_factor_form)(t->setup.variant == 3), &t->sparse[0], &t->sparse[1],
                             .u = &t->sparse[2]};
    STEP(t, nz_export_factors(t->ctx, t->solver, &parts));
    STEP(t, nz_solve_factor(t->ctx, t->solver, NZ_FACTOR_PL, NZ_OP_NONE, x, x));
    STEP(t, nz_solve_factor(t->ctx, t->solver, NZ_FACTOR_U, NZ_OP_ADJOINT, x, x));
}

/* The interface takes whole pairs of unknowns, so that the interior stays regular. */
static void schur(trial *t)
{
    static const int64_t interface[] = {9, 8, 20, 21};
    const nz_sparse *a = trial_system(t, any_method(t));
    nz_dense x = trial_dense(t, describe(a).rows, 2, 1), g = trial_dense(t, 4, 2, 1);
    nz_dense s = trial_dense(t, 4, 4, 1);
    STEP(t, nz_schur_create(t->ctx, NULL, 4, interface, &t->schur));
    STEP(t, nz_schur_factor(t->ctx, t->schur, a));
    STEP(t, nz_dense_copy(t->ctx, nz_schur_complement(t->schur), s));
    STEP(t, nz_schur_condense(t->ctx, t->schur, NZ_OP_NONE, x, g));
    STEP(t, nz_schur_expand(t->ctx, t->schur, NZ_OP_ADJOINT, x, g, x));
}

const operation solver_operations[] = {
    OPERATION(order),
    OPERATION(cholesky),
    OPERATION(ldlt),
    OPERATION(lu),
    OPERATION(change_kind),
    OPERATION(escalate),
    OPERATION(least_squares),
    OPERATION(queue),
    OPERATION(batch),
    OPERATION(condition),
    OPERATION(schur),
    OPERATION(determinant_and_inverse),
    OPERATION(unsymmetric_inverse),
    OPERATION(export_factors),
    {0},
};
