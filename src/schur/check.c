/* Checks U = -A21 A11^-1 A12, which no refinement reaches, against a checked solve.
 *
 * For a probe v and y = A11^-1 A12 v, the difference U v + A21 y should be zero. To first order a
 * change E in A moves its entry i by (w, 1) E (y, v), where w is row i of A21 A11^-1. The
 * difference is measured against that for two kinds of E: one that is small in the equilibrated
 * norm, and one that is small entry by entry. The second depends on no scaling of the interior. It
 * is needed since an indefinite interior has many equilibrations, under some of which a poor pivot
 * looks sound. */
#include "core/scalar.h"
#include "matrix/steps.h"
#include "schur/schur.h"
#include "solver/refine.h"

/* In units of epsilon. Below the first, w is not worth a solve. */
enum { PLAINLY_SMALL_ERROR = 45, ALLOWED_ERROR = 500 };

enum {
    MILD_SPREAD = 64, /* of the scales, up to which a probe sees what shears spoil */
    LENIENCE = 5,     /* the entrywise error may be so many times what a solve aims at */
    SAMPLES = 3,      /* of random signs, lest one make a row's sensitivity small by chance */
    FAINT = 64,       /* a column that is fainter by more is worth a second probe */
};

/* The columns of the vectors in the interface, and of those in the interior. */
enum { V, DIFFERENCE, TERMS, SPARE, INTERFACE_COLUMNS };
enum { Y, SIZE_OF_Y, SAMPLE, INTERIOR_COLUMNS = SAMPLE + SAMPLES };

static nz_status scale(nz_context *ctx, nz_scale_entry_job job)
{
    return NZ_RUN(ctx, ctx->device, nz_scale_entry, job.vector.rows, &job);
}

/* The norm of a vector of the interior as the equilibrated system has it. Overwrites the vector. */
static nz_status scaled_norm(nz_context *ctx, nz_dense y, const double *scales, nz_norm kind,
                             double *norm)
{
    RETURN_IF_FAILED(scale(ctx, (nz_scale_entry_job){y, scales, .divide = true}));
    return nz_dense_norm(ctx, y, kind, norm);
}

static nz_status draw_probe(nz_context *ctx, const nz_checker *c)
{
    return scale(ctx, (nz_scale_entry_job){nz_column(c->interface, V),
                                           c->schur->parts.outer.col_scale, .probe = true});
}

static nz_status find_difference(nz_context *ctx, const nz_checker *c)
{
    const nz_schur *schur = c->schur;
    nz_dense v = nz_column(c->interface, V), difference = nz_column(c->interface, DIFFERENCE);
    nz_dense y = nz_column(c->interior, Y);
    RETURN_IF_FAILED(nz_dense_multiply(ctx, nz_real(1), NZ_OP_NONE, schur->parts.complement,
                                       NZ_OP_NONE, v, nz_real(0), difference));
    RETURN_IF_FAILED(nz_extend(ctx, schur, NZ_OP_NONE, v, y));
    return nz_couple(ctx, schur, NZ_OP_NONE, NZ_INTERFACE, 1, y, 1, difference);
}

/* Y += |B| X for one of the blocks. */
static nz_status add_moduli(nz_context *ctx, const nz_partition *parts, nz_schur_part rows,
                            nz_schur_part cols, nz_dense x, nz_dense y)
{
    const nz_sparse *moduli = parts->moduli[rows][cols];
    RETURN_IF_FAILED(nz_dense_map(ctx, NZ_ABS, parts->block[rows][cols]->values, moduli->values));
    return nz_multiply(ctx, NULL, nz_real(1), moduli, x, nz_real(1), y);
}

static nz_status largest_ratio(nz_context *ctx, const nz_checker *c, double *ratio)
{
    nz_dense ratios = nz_column(c->interface, SPARE);
    RETURN_IF_FAILED(nz_dense_combine(ctx, NZ_QUOTIENT, nz_column(c->interface, DIFFERENCE),
                                      nz_column(c->interface, TERMS), ratios));
    return nz_dense_norm(ctx, ratios, NZ_NORM_MAX, ratio);
}

/* Adds what |W| (|A11| |y| + |A12| |v|) comes to under random signs, for all rows at once (Kenney
 * and Laub, 1994). Overwrites y's moduli. */
static nz_status add_sensitivity(nz_context *ctx, const nz_checker *c)
{
    const nz_partition *parts = &c->schur->parts;
    nz_dense size = nz_column(c->interior, SIZE_OF_Y), spare = nz_column(c->interface, SPARE);
    nz_dense samples = nz_column_range(c->interior, SAMPLE, SAMPLES), sum = nz_column(samples, 0);
    RETURN_IF_FAILED(nz_dense_map(ctx, NZ_ABS, nz_column(c->interface, V), spare));
    RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(0), sum));
    RETURN_IF_FAILED(add_moduli(ctx, parts, NZ_INTERIOR, NZ_INTERIOR, size, sum));
    RETURN_IF_FAILED(add_moduli(ctx, parts, NZ_INTERIOR, NZ_INTERFACE, spare, sum));
    RETURN_IF_FAILED(nz_dense_copy(ctx, sum, size));
    nz_dense signs = nz_vector(ctx->device, samples.type, samples.rows * SAMPLES, samples.data);
    RETURN_IF_FAILED(scale(ctx, (nz_scale_entry_job){signs, .probe = true}));
    RETURN_IF_FAILED(nz_dense_combine(ctx, NZ_PRODUCT, nz_broadcast(size, size.rows, SAMPLES),
                                      samples, samples));
    RETURN_IF_FAILED(nz_solve(ctx, c->schur->solver, samples, samples));
    RETURN_IF_FAILED(nz_dense_map(ctx, NZ_ABS, samples, samples));
    for (int k = 0; k < SAMPLES; k++)
        RETURN_IF_FAILED(add_moduli(ctx, parts, NZ_INTERFACE, NZ_INTERIOR, nz_column(samples, k),
                                    nz_column(c->interface, TERMS)));
    return NZ_OK;
}

/* The terms are first |A21| |y| alone, which needs no solve. Underflow is no error. */
static nz_status check_entrywise(nz_context *ctx, const nz_checker *c, double allowed, bool *passes)
{
    const nz_partition *parts = &c->schur->parts;
    nz_dense size = nz_column(c->interior, SIZE_OF_Y), terms = nz_column(c->interface, TERMS);
    double least = (nz_is_single(terms.type) ? FLT_MIN : DBL_MIN) / nz_epsilon(terms.type);
    double error;
    RETURN_IF_FAILED(nz_dense_map(ctx, NZ_ABS, nz_column(c->interior, Y), size));
    RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(least), terms));
    RETURN_IF_FAILED(add_moduli(ctx, parts, NZ_INTERFACE, NZ_INTERIOR, size, terms));
    RETURN_IF_FAILED(largest_ratio(ctx, c, &error));
    if (error > allowed) {
        RETURN_IF_FAILED(add_sensitivity(ctx, c));
        RETURN_IF_FAILED(largest_ratio(ctx, c, &error));
    }
    *passes = error <= allowed;
    return NZ_OK;
}

/* A column of U can count for so little in the probe that its errors go unseen. This draws another,
 * weighed by U's own diagonal, and gives the most that this raises a column. */
static nz_status raise_faint_columns(nz_context *ctx, const nz_checker *c, double *largest_gain)
{
    const nz_partition *parts = &c->schur->parts;
    nz_dense v = nz_column(c->interface, V), gain = nz_column(c->interface, SPARE);
    nz_weigh_diagonal_job job = {nz_diagonal_of(parts->complement), gain, parts->outer.row_scale,
                                 parts->outer.col_scale, nz_epsilon(v.type)};
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_weigh_diagonal, v.rows, &job));
    RETURN_IF_FAILED(draw_probe(ctx, c));
    RETURN_IF_FAILED(nz_dense_combine(ctx, NZ_PRODUCT, gain, v, v));
    return nz_dense_norm(ctx, gain, NZ_NORM_MAX, largest_gain);
}

/* Divides the error by the 1-norm of (w, 1) for one row. */
static nz_status allow_for_row(nz_context *ctx, const nz_checker *c, int64_t row, double *error)
{
    const nz_solver *solver = c->schur->solver;
    nz_dense unit = nz_column(c->interface, V), w = nz_column(c->interior, Y);
    double norm;
    RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(0), unit));
    RETURN_IF_FAILED(nz_dense_set(ctx, unit, row, 0, nz_real(1)));
    RETURN_IF_FAILED(scale(ctx, (nz_scale_entry_job){unit, .scale = solver->outer->row_scale}));
    RETURN_IF_FAILED(nz_extend(ctx, c->schur, NZ_OP_ADJOINT, unit, w));
    RETURN_IF_FAILED(scaled_norm(ctx, w, solver->system.row_scale, NZ_NORM_ONE, &norm));
    *error /= 1 + norm;
    return NZ_OK;
}

/* Overwrites the vectors. */
static nz_status measure_normwise(nz_context *ctx, const nz_checker *c, double *error)
{
    const nz_system *system = &c->schur->solver->system;
    nz_dense difference = nz_column(c->interface, DIFFERENCE);
    double size;
    int64_t row;
    RETURN_IF_FAILED(
        scale(ctx, (nz_scale_entry_job){difference, .scale = c->schur->parts.outer.row_scale}));
    RETURN_IF_FAILED(nz_dense_extreme(ctx, difference, NZ_LARGEST_MODULUS, error, &row));
    RETURN_IF_FAILED(scaled_norm(ctx, nz_column(c->interior, Y),
                                 nz_system_operand(system, NZ_OP_NONE).col_scale, NZ_NORM_MAX,
                                 &size));
    *error /= system->found.rows.scaled_norm * fmax(1, size);
    return *error > PLAINLY_SMALL_ERROR * nz_epsilon(system->type)
               ? allow_for_row(ctx, c, row, error)
               : NZ_OK;
}

nz_status nz_begin_checks(nz_context *ctx, const nz_schur *schur, nz_checker *checker)
{
    const nz_partition *parts = &schur->parts;
    checker->schur = schur;
    RETURN_IF_FAILED(nz_take_vectors(ctx, parts->whole.type, parts->size[NZ_INTERFACE],
                                     INTERFACE_COLUMNS, &checker->interface));
    return nz_take_vectors(ctx, parts->whole.type, parts->size[NZ_INTERIOR], INTERIOR_COLUMNS,
                           &checker->interior);
}

/* Under a wide scaling, shears can ruin single entries that count for nothing in any probe. */
bool nz_can_check_update(const nz_solver *solver)
{
    return !nz_is_sheared(solver) || nz_system_spread(&solver->system) <= MILD_SPREAD;
}

/* Infinite for Cholesky, whose solves have no such goal. */
static double allowed_by_entry(const nz_solver *solver)
{
    if (nz_is_sheared(solver))
        return ALLOWED_ERROR * nz_epsilon(solver->system.type);
    return fmax(ALLOWED_ERROR * nz_epsilon(solver->system.type),
                LENIENCE * nz_aimed_goal(solver, false).componentwise);
}

nz_status nz_check_update(nz_context *ctx, const nz_checker *checker, nz_update_verdict *verdict)
{
    double allowed = ALLOWED_ERROR * nz_epsilon(checker->interior.type), gain;
    double by_entry = allowed_by_entry(checker->schur->solver);
    verdict->entrywise = true;
    RETURN_IF_FAILED(draw_probe(ctx, checker));
    RETURN_IF_FAILED(find_difference(ctx, checker));
    if (isfinite(by_entry))
        RETURN_IF_FAILED(check_entrywise(ctx, checker, by_entry, &verdict->entrywise));
    RETURN_IF_FAILED(measure_normwise(ctx, checker, &verdict->backward_error));
    verdict->normwise = verdict->backward_error <= allowed;
    if (isinf(by_entry) || !verdict->normwise || !verdict->entrywise)
        return NZ_OK;
    RETURN_IF_FAILED(raise_faint_columns(ctx, checker, &gain));
    if (gain <= FAINT)
        return NZ_OK;
    RETURN_IF_FAILED(find_difference(ctx, checker));
    return check_entrywise(ctx, checker, by_entry, &verdict->entrywise);
}
