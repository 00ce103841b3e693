/* The 1-norm condition of the caller's matrix, by Hager's ascent (1984) as Higham refined it
 * (1988).
 *
 * |B x|_1 is convex, and is largest on the unit ball at a column of the identity. B^H sign(B x) is
 * its gradient, whose largest entry names the column to try next. Two ascents share each solve: one
 * starts from ones, and one from a pseudo-random vector, which no structure of A can mislead. */
#include "matrix/steps.h"
#include "solver/solver.h"

#include <nonzero/dense_ops.h>

enum { ASCENTS = 2, MOST_STEPS = 5 };

/* A gain below this share is not worth two more solves. */
#define LEAST_GAIN 1e-6

typedef struct {
    nz_solver *solver;
    nz_op op, adjoint; /* B is the inverse of op(A) */
    double size;       /* of the right-hand sides' entries, which keeps the solutions in range */
    nz_dense x;        /* a column for each ascent that goes on */
    double estimate[ASCENTS]; /* the last |B x|_1 / |x|_1 of each */
    int64_t tried[ASCENTS * MOST_STEPS];
    int tries;
    double best; /* at most |B| times `size` */
    nz_status conditioning;
} search;

static nz_status solve(nz_context *ctx, search *s, nz_op op)
{
    nz_status status = nz_solve_op(ctx, s->solver, op, s->x, s->x);
    if (status != NZ_NEAR_SINGULAR)
        return status;
    s->conditioning = status;
    return NZ_OK;
}

/* Applies B to vectors of these norms, and keeps the results of the ascents that have gained. */
static nz_status apply_inverse(nz_context *ctx, search *s, const double *norms)
{
    int64_t kept = 0;
    RETURN_IF_FAILED(solve(ctx, s, s->op));
    for (int64_t j = 0; j < s->x.cols; j++) {
        double estimate;
        RETURN_IF_FAILED(nz_dense_norm(ctx, nz_column(s->x, j), NZ_NORM_ONE, &estimate));
        estimate /= norms[j];
        s->best = fmax(s->best, estimate);
        if (estimate <= s->estimate[j] * (1 + LEAST_GAIN))
            continue;
        RETURN_IF_FAILED(nz_dense_map(ctx, NZ_SIGN, nz_column(s->x, j), nz_column(s->x, kept)));
        s->estimate[kept++] = estimate;
    }
    s->x.cols = kept;
    return nz_dense_scale(ctx, nz_real(s->size), s->x);
}

static bool is_new(const search *s, int64_t column)
{
    for (int k = 0; k < s->tries; k++)
        if (s->tried[k] == column)
            return false;
    return true;
}

/* Turns signs into the columns of the identity to try next. An ascent ends where none is steeper
 * than the one it is at, or where it meets a path that has been walked. */
static nz_status choose_columns(nz_context *ctx, search *s, bool at_columns)
{
    int64_t kept = 0;
    RETURN_IF_FAILED(solve(ctx, s, s->adjoint));
    for (int64_t j = 0; j < s->x.cols; j++) {
        double slope;
        int64_t column;
        RETURN_IF_FAILED(
            nz_dense_extreme(ctx, nz_column(s->x, j), NZ_LARGEST_MODULUS, &slope, &column));
        s->best = fmax(s->best, slope);
        if (!is_new(s, column) || (at_columns && slope <= s->estimate[j] * (1 + LEAST_GAIN)))
            continue;
        RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(0), nz_column(s->x, kept)));
        RETURN_IF_FAILED(nz_dense_set(ctx, s->x, column, kept, nz_real(s->size)));
        s->tried[s->tries++] = column;
        s->estimate[kept++] = s->estimate[j];
    }
    s->x.cols = kept;
    return NZ_OK;
}

static nz_status ascend(nz_context *ctx, search *s)
{
    s->x.cols = ASCENTS;
    s->x.data = nz_scratch(ctx, s->x.rows * ASCENTS, nz_type_size(s->x.type));
    if (!s->x.data)
        return nz_out_of_memory(ctx);
    double norms[ASCENTS] = {(double)s->x.rows};
    nz_scale_entry_job probe = {nz_column(s->x, 1), .probe = true};
    RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(1), nz_column(s->x, 0)));
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_scale_entry, s->x.rows, &probe));
    RETURN_IF_FAILED(nz_dense_norm(ctx, probe.vector, NZ_NORM_ONE, &norms[1]));
    RETURN_IF_FAILED(nz_dense_scale(ctx, nz_real(s->size), s->x));
    for (int step = 0; step < MOST_STEPS && s->x.cols > 0; step++) {
        RETURN_IF_FAILED(apply_inverse(ctx, s, norms));
        RETURN_IF_FAILED(choose_columns(ctx, s, step > 0));
        norms[0] = norms[1] = 1;
    }
    return NZ_OK;
}

/* The largest scales of rows and columns multiply to roughly |B|. Half of that exponent goes to the
 * right-hand sides, so that neither they nor the solutions leave the type's range. */
static double choose_size(const nz_system *system)
{
    const nz_survey *rows = &system->found.rows;
    const nz_survey *columns = system->two_sided ? &system->found.columns : rows;
    int exponent = (nz_exponent(rows->scale) + nz_exponent(columns->scale)) / 2;
    int limit = nz_is_single(system->type) ? FLT_MAX_EXP / 2 : DBL_MAX_EXP / 2;
    return nz_power_of_two(-NZ_MAX(-limit, NZ_MIN(exponent, limit)));
}

/* Gives |op(A)|_1, and leaves x without columns. The solve for none refuses a solver without a
 * factor, and judges a factorization that was only queued. */
static nz_status prepare(nz_context *ctx, search *s, double *norm)
{
    nz_solver *solver = s->solver;
    const nz_system *system = &solver->system;
    pthread_rwlock_rdlock(&solver->factor_lock);
    bool least_squares = solver->lstsq, batch = solver->batch;
    s->x = nz_column_major(ctx->device, system->type, nz_system_rows(system), 0, NULL);
    pthread_rwlock_unlock(&solver->factor_lock);
    if (least_squares)
        return nz_fail(ctx, NZ_ERR_STATE, "least squares has no inverse to estimate");
    if (batch)
        return nz_fail(ctx, NZ_ERR_STATE,
                       "the solver holds a batch; nz_solver_copy_member gives one member");
    RETURN_IF_FAILED(solve(ctx, s, s->op));
    pthread_rwlock_rdlock(&solver->factor_lock);
    bool by_columns = s->op == NZ_OP_NONE && system->two_sided;
    *norm = by_columns ? system->found.columns.norm : system->found.rows.norm;
    s->size = choose_size(system);
    pthread_rwlock_unlock(&solver->factor_lock);
    return NZ_OK;
}

nz_status nz_estimate_condition(nz_context *ctx, nz_solver *solver, nz_op op, double *condition)
{
    NZ_ENTER(ctx, solver && condition);
    RETURN_IF_FAILED(nz_check_op(ctx, op));
    /* Conjugation changes no norm, so the adjoint stands in for the transpose. */
    search s = {solver, op == NZ_OP_NONE ? NZ_OP_NONE : NZ_OP_ADJOINT,
                op == NZ_OP_NONE ? NZ_OP_ADJOINT : NZ_OP_NONE, .conditioning = NZ_OK};
    double norm;
    RETURN_IF_FAILED(prepare(ctx, &s, &norm));
    nz_scratch_enter(ctx);
    nz_status status = s.x.rows > 0 ? ascend(ctx, &s) : NZ_OK;
    nz_scratch_leave(ctx);
    RETURN_IF_FAILED(status);
    *condition = fmax(1, norm / s.size * s.best);
    return s.conditioning;
}
