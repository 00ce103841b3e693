/* Least squares of minimum norm, by iterated Tikhonov regularization (Riley, 1955; Golub, 1965).
 *
 * A second solver factors the quasi-definite matrix K = [dI A; A^H -dI] (Saunders, 1995). Solving
 * K [s; y] = [r; 0] and setting x += y, r = d s keeps r = b - A x, and shrinks the part of r along
 * a singular value sigma by d^2 / (sigma^2 + d^2). At each step A^H r = d^2 y. A is not scaled,
 * since that would change the answer. */
#include "matrix/steps.h"
#include "solver/augmented.h"

#include <nonzero/dense_ops.h>

/* |A^H r| / (|A| |r|) in epsilons: what the iteration aims at, and settles for when it stalls.
 * Any more would hide a part of r along a small singular value, which may be most of x. */
#define AIMED_GRADIENT 0.25
#define ALLOWED_GRADIENT 1

/* The backward error, in epsilons, above which an answer is refused. */
enum { ALLOWED_ERROR = 2000 };

/* A step that leaves more than SLOW of the last correction has d divided by SHRINK. */
#define SLOW 0.2
#define SHRINK 32
enum { MOST_STEPS = 200, POWER_STEPS = 8, MOST_PASSES = 4 };

/* No exact step lengthens r. If one does by this factor, K is as good as singular. */
enum { MOST_GROWTH = 2 };

/* Below this many epsilons of the norm K is nearly singular, so d falls no further than it must. */
enum { SAFE_DELTA = 400 };

/* One right-hand side. For A^H the two blocks of K change places, and d its sign. */
typedef struct {
    nz_solver *solver;
    nz_op op;
    int64_t equations, unknowns;
    int64_t first_equation, first_unknown; /* in K */
    double cutoff; /* singular values below this share of the norm count as zero, as in LAPACK */
    int steps;
} problem;

/* The iteration works on scale * column, conjugated if asked. */
typedef struct {
    nz_dense column;
    bool conjugate;
    double norm, scale;
} right_side;

static nz_dense equations_of(const problem *p, int vector)
{
    return nz_row_range(nz_column_range(p->solver->lstsq->vectors, vector, 1), p->first_equation,
                        p->equations);
}

static nz_dense unknowns_of(const problem *p, int vector)
{
    return nz_row_range(nz_column_range(p->solver->lstsq->vectors, vector, 1), p->first_unknown,
                        p->unknowns);
}

static nz_status norm_of(nz_context *ctx, const problem *p, nz_dense v, double *norm)
{
    return nz_fetch_norm(ctx, v, &p->solver->lstsq->scalars->norm, norm);
}

/* to = b - op(A) x, or with the adjoint of that, and its norm. A NULL b is zero. */
static nz_status subtract_product(nz_context *ctx, const problem *p, bool adjoint,
                                  const nz_dense *b, nz_dense x, nz_dense to, double *norm)
{
    scalars *on_device = p->solver->lstsq->scalars;
    nz_operand a = nz_system_operand(&p->solver->system,
                                     adjoint == (p->op == NZ_OP_NONE) ? NZ_OP_ADJOINT : NZ_OP_NONE);
    RETURN_IF_FAILED(ctx->backend->matrix->residual(
        ctx, &a, b ? *b : nz_constant_vector(ctx->device, to.type, to.rows, on_device->zero),
        x.data, 0, to.data, &on_device->check));
    return norm_of(ctx, p, to, norm);
}

/* |A v| / |v| in the 2-norm. Leaves -A v among the equations of SCRATCH. */
static nz_status find_gain(nz_context *ctx, const problem *p, nz_dense v, double *gain)
{
    nz_dense image = equations_of(p, SCRATCH);
    double from, to;
    RETURN_IF_FAILED(subtract_product(ctx, p, false, NULL, v, image, &to));
    RETURN_IF_FAILED(nz_dense_norm(ctx, image, NZ_NORM_TWO, &to));
    RETURN_IF_FAILED(nz_dense_norm(ctx, v, NZ_NORM_TWO, &from));
    *gain = from > 0 ? to / from : 0;
    return NZ_OK;
}

/* The largest singular value, from below, by the power method. */
static nz_status estimate_largest(nz_context *ctx, const problem *p)
{
    const nz_matrix_ops *ops = ctx->backend->matrix;
    nz_lstsq *ls = p->solver->lstsq;
    nz_dense v = unknowns_of(p, SCRATCH), image = equations_of(p, SCRATCH);
    double gain = 0, size = 1;
    nz_scale_entry_job probe = {v, .probe = true};
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_scale_entry, v.rows, &probe));
    for (int step = 0; step < POWER_STEPS; step++) {
        RETURN_IF_FAILED(ops->combine(ctx, nz_normalizer(size), v, false, false, v));
        RETURN_IF_FAILED(find_gain(ctx, p, v, &gain));
        RETURN_IF_FAILED(ops->combine(ctx, nz_normalizer(gain), image, false, false, image));
        RETURN_IF_FAILED(subtract_product(ctx, p, true, NULL, image, v, &size));
    }
    ls->largest = gain > 0 && gain < ls->norm ? gain : ls->norm;
    return NZ_OK;
}

/* The corrections have stopped shrinking, so they lie along singular values near or below d. Either
 * those count as zero, or d goes down as far as the cutoff. */
static nz_status handle_stall(nz_context *ctx, problem *p, bool *done)
{
    const nz_lstsq *ls = p->solver->lstsq;
    if (ls->largest == 0)
        RETURN_IF_FAILED(estimate_largest(ctx, p));
    double gain, least = p->cutoff * ls->largest;
    RETURN_IF_FAILED(find_gain(ctx, p, unknowns_of(p, SOLVED), &gain));
    *done = !(gain > least);
    double lowest =
        fmax(least, fmin(gain, SAFE_DELTA * nz_epsilon(ls->vectors.type) * ls->largest));
    if (*done || ls->delta <= 1.25 * lowest)
        return NZ_OK;
    return nz_lstsq_regularize(ctx, p->solver, fmax(ls->delta / SHRINK, lowest));
}

/* Adds A^+ r to x, for the r among the equations of RIGHT, and leaves there what A cannot reach. */
static nz_status iterate(nz_context *ctx, problem *p, nz_dense x, double *residual)
{
    const nz_matrix_ops *ops = ctx->backend->matrix;
    nz_lstsq *ls = p->solver->lstsq;
    double epsilon = nz_epsilon(x.type), start, correction, previous = INFINITY;
    nz_dense r = equations_of(p, RIGHT), y = unknowns_of(p, SOLVED);
    RETURN_IF_FAILED(norm_of(ctx, p, r, &start));
    *residual = start;
    for (bool done = start == 0; !done && p->steps < MOST_STEPS; p->steps++) {
        RETURN_IF_FAILED(nz_solve(ctx, ls->inner, nz_column_range(ls->vectors, RIGHT, 1),
                                  nz_column_range(ls->vectors, SOLVED, 1)));
        RETURN_IF_FAILED(ops->combine(ctx, 1, y, false, true, x));
        RETURN_IF_FAILED(ops->combine(ctx, p->op == NZ_OP_NONE ? ls->delta : -ls->delta,
                                      equations_of(p, SOLVED), false, false, r));
        RETURN_IF_FAILED(norm_of(ctx, p, y, &correction));
        RETURN_IF_FAILED(norm_of(ctx, p, r, residual));
        if (*residual > MOST_GROWTH * sqrt((double)p->equations) * start)
            return NZ_ERR_SINGULAR;
        double gradient = ls->delta / ls->norm * (ls->delta * correction) / *residual / epsilon;
        bool stalled = correction > SLOW * previous;
        previous = stalled ? INFINITY : correction;
        done = *residual <= epsilon * start ||
               gradient <= (stalled ? ALLOWED_GRADIENT : AIMED_GRADIENT);
        if (stalled && !done)
            RETURN_IF_FAILED(handle_stall(ctx, p, &done));
    }
    return NZ_OK;
}

/* x is the exact answer for a nearby A and b if A x = b - r and A^H r = 0 nearly hold. */
static nz_status check_solution(nz_context *ctx, const problem *p, const right_side *b, nz_dense x,
                                double r_norm, double *error)
{
    const nz_matrix_ops *ops = ctx->backend->matrix;
    const nz_factor_findings *found = &p->solver->system.found;
    double forward = (p->op == NZ_OP_NONE ? found->rows : found->columns).norm;
    double backward = (p->op == NZ_OP_NONE ? found->columns : found->rows).norm;
    nz_dense r = equations_of(p, RESIDUAL), reached = equations_of(p, RIGHT);
    double b_norm = b->norm * b->scale, x_norm, gap, gradient;
    RETURN_IF_FAILED(ops->combine(ctx, b->scale, b->column, b->conjugate, false, reached));
    RETURN_IF_FAILED(ops->combine(ctx, -1, r, false, true, reached));
    RETURN_IF_FAILED(subtract_product(ctx, p, false, &reached, x, equations_of(p, SCRATCH), &gap));
    RETURN_IF_FAILED(ops->combine(ctx, nz_normalizer(r_norm), r, false, false, r));
    RETURN_IF_FAILED(subtract_product(ctx, p, true, NULL, r, unknowns_of(p, SCRATCH), &gradient));
    RETURN_IF_FAILED(norm_of(ctx, p, x, &x_norm));
    double as_least_squares = nz_worse(
        nz_backward_error(gap, forward, x_norm, b_norm),
        nz_backward_error(gradient, fmax(forward, backward), r_norm * nz_normalizer(r_norm), 0));
    *error = fmin(as_least_squares, nz_backward_error(gap + r_norm, forward, x_norm, b_norm));
    if (!(*error <= fmax(10 * p->cutoff, ALLOWED_ERROR * nz_epsilon(x.type))))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "least squares stalled at a backward error of %.1e",
                       *error);
    return NZ_OK;
}

/* A large residual leaks into the null space of A, by epsilon |A| |r| / d^2. A second pass, on the
 * consistent system whose right-hand side is A x, drops that part. It only shrinks what was taken
 * in along singular values just below the cutoff, so passes go on while they shrink x. */
static nz_status solve_scaled(nz_context *ctx, problem *p, const right_side *b, nz_dense x,
                              double *error)
{
    const nz_backend *backend = ctx->backend;
    const nz_lstsq *ls = p->solver->lstsq;
    size_t size = nz_type_size(x.type);
    nz_dense r = equations_of(p, RIGHT);
    double r_norm, x_norm, unused;
    RETURN_IF_FAILED(backend->zero(ctx, ls->vectors.data, (size_t)ls->vectors.rows * size));
    RETURN_IF_FAILED(backend->zero(ctx, x.data, (size_t)x.rows * size));
    RETURN_IF_FAILED(backend->matrix->combine(ctx, b->scale, b->column, b->conjugate, false, r));
    RETURN_IF_FAILED(iterate(ctx, p, x, &r_norm));
    RETURN_IF_FAILED(backend->matrix->combine(ctx, 1, r, false, false, equations_of(p, RESIDUAL)));
    RETURN_IF_FAILED(norm_of(ctx, p, x, &x_norm));
    bool again = r_norm / ls->delta * (ls->norm / ls->delta) > 100 * x_norm && isfinite(x_norm);
    for (int pass = 1; again && pass < MOST_PASSES; pass++) {
        double before = x_norm;
        RETURN_IF_FAILED(subtract_product(ctx, p, false, NULL, x, r, &unused));
        RETURN_IF_FAILED(backend->matrix->combine(ctx, -1, r, false, false, r));
        RETURN_IF_FAILED(backend->zero(ctx, x.data, (size_t)x.rows * size));
        RETURN_IF_FAILED(iterate(ctx, p, x, &unused));
        RETURN_IF_FAILED(norm_of(ctx, p, x, &x_norm));
        again = x_norm < 0.99 * before;
    }
    return check_solution(ctx, p, b, x, r_norm, error);
}

/* With |b| near the square root of |A|, all vectors stay far from overflow and underflow. */
static nz_status solve_column(nz_context *ctx, problem *p, nz_dense column, nz_dense result,
                              double *error)
{
    right_side b = {.column = column, .conjugate = p->op == NZ_OP_TRANSPOSE};
    nz_dense x = unknowns_of(p, RESIDUAL);
    RETURN_IF_FAILED(norm_of(ctx, p, column, &b.norm));
    if (!isfinite(b.norm))
        return nz_fail(ctx, NZ_ERR_NOT_FINITE, "the right-hand side holds NaN or infinity");
    int exponent = nz_exponent(p->solver->lstsq->norm) / 2 - nz_exponent(b.norm);
    int most = -(nz_is_single(x.type) ? FLT_MIN_EXP : DBL_MIN_EXP);
    b.scale = nz_power_of_two(NZ_MAX(-most, NZ_MIN(exponent, most)));
    RETURN_IF_FAILED(solve_scaled(ctx, p, &b, x, error));

    double scaled_norm, norm;
    RETURN_IF_FAILED(norm_of(ctx, p, x, &scaled_norm));
    RETURN_IF_FAILED(
        ctx->backend->matrix->combine(ctx, 1 / b.scale, x, b.conjugate, false, result));
    RETURN_IF_FAILED(norm_of(ctx, p, result, &norm));
    double size = fmax(scaled_norm, b.norm * b.scale / p->solver->lstsq->norm);
    if (!(fabs(norm * b.scale - scaled_norm) <= ALLOWED_ERROR * nz_epsilon(x.type) * size))
        return nz_fail(ctx, NZ_ERR_INACCURATE, "the solution %s",
                       isfinite(norm) ? "underflows" : "overflows");
    return NZ_OK;
}

/* Column j of `view` as `type`; of a complex view that is the real or imaginary part of a column.
 */
static nz_dense column_as(nz_dense view, nz_type type, int64_t j)
{
    if (view.type == type)
        return nz_column_range(view, j, 1);
    nz_dense part = nz_column_range(view, j / 2, 1);
    part.type = type;
    part.row_stride *= 2;
    part.cols = 2;
    part.col_stride = 1;
    return nz_column_range(part, j % 2, 1);
}

/* A^T x = b is the conjugate of a problem with A^H. */
static nz_status solve_columns(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x,
                               nz_solver_stats *stats)
{
    nz_lstsq *ls = solver->lstsq;
    nz_type type = solver->system.type;
    int64_t m = nz_system_rows(&solver->system), parts = b.type == type ? 1 : 2;
    double epsilon = nz_epsilon(type);
    problem p = {.solver = solver,
                 .op = op,
                 .equations = b.rows,
                 .unknowns = x.rows,
                 .first_equation = op == NZ_OP_NONE ? 0 : m,
                 .first_unknown = op == NZ_OP_NONE ? m : 0,
                 .cutoff = fmin((double)NZ_MAX(b.rows, x.rows) * epsilon, sqrt(epsilon))};
    if (!ls->factored)
        RETURN_IF_FAILED(nz_lstsq_regularize(ctx, solver, nz_first_delta(ls)));
    RETURN_IF_FAILED(nz_buffer_reserve(ctx, &ls->x, ctx->device,
                                       (size_t)(x.rows * x.cols) * nz_type_size(x.type)));
    RETURN_IF_FAILED(nz_bring_to_device(ctx, &ls->staging, b, &b));
    nz_dense solution = nz_column_major(ctx->device, x.type, x.rows, x.cols, ls->x.data);
    for (int64_t j = 0; j < b.cols * parts; j++) {
        double error = 0;
        p.steps = 0;
        nz_status status =
            solve_column(ctx, &p, column_as(b, type, j), column_as(solution, type, j), &error);
        stats->backward_error = nz_worse(stats->backward_error, error);
        stats->refinements = NZ_MAX(stats->refinements, p.steps - 1);
        RETURN_IF_FAILED(status);
        RETURN_IF_FAILED(nz_progress(ctx, "solve", (double)(j + 1) / (double)(b.cols * parts)));
    }
    RETURN_IF_FAILED(nz_transfer(ctx, &ls->staging, solution, x));
    return ctx->backend->wait(ctx);
}

nz_status nz_lstsq_solve(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense b, nz_dense x)
{
    double start = nz_now_ms();
    nz_solver_stats found = {0};
    pthread_mutex_lock(&solver->lstsq->lock);
    nz_status status = solve_columns(ctx, solver, op, b, x, &found);
    if (status == NZ_ERR_SINGULAR) /* of K, for too small a d */
        status = nz_fail(ctx, NZ_ERR_INACCURATE,
                         "the rank of the matrix is too unclear for least squares");
    pthread_mutex_lock(&solver->lock);
    nz_lstsq_describe(solver);
    solver->stats.backward_error = found.backward_error;
    solver->stats.refinements = found.refinements;
    solver->stats.solve_ms = nz_now_ms() - start;
    pthread_mutex_unlock(&solver->lock);
    pthread_mutex_unlock(&solver->lstsq->lock);
    return status;
}
