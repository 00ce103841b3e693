/* Takes U = -A21 A11^-1 A12 from the interior's factorization if it passes the check, and adds A22.
 */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "matrix/steps.h"
#include "schur/schur.h"

/* The probe is weighed by the scaling, and so can miss a column that a makeshift one makes small.
 */
static bool has_stale_scaling(const nz_solver *solver)
{
    return solver->makeshift && nz_may_renew_scaling(solver);
}

/* Other pivots cannot make up for shears, or for a scaling that hides the error; only a new scaling
 * may. */
static bool may_improve(const nz_solver *solver, const nz_update_verdict *verdict)
{
    return nz_can_escalate(solver) &&
           (!verdict->normwise || (!solver->effort.matched && !nz_is_sheared(solver)));
}

/* Gives NZ_ERR_INACCURATE if no factor's update passes. */
static nz_status take_from_factor(nz_context *ctx, nz_schur *schur)
{
    nz_solver *solver = schur->solver;
    nz_checker checker;
    RETURN_IF_FAILED(nz_begin_checks(ctx, schur, &checker));
    for (;;) {
        int64_t generation = solver->generation;
        nz_update_verdict verdict = {0};
        if (has_stale_scaling(solver)) {
            RETURN_IF_FAILED(nz_factor_loaded(ctx, solver, true));
            continue;
        }
        if (!nz_can_check_update(solver))
            return NZ_ERR_INACCURATE;
        RETURN_IF_FAILED(nz_read_outer_update(ctx, solver, schur->parts.complement));
        nz_status status = nz_check_update(ctx, &checker, &verdict);
        if (nz_has_answer(status) && solver->generation != generation)
            continue;        /* a solve has renewed the factor */
        if (status != NZ_OK) /* the scaled probe may be out of the type's range */
            return status == NZ_ERR_NOT_FINITE ? NZ_ERR_INACCURATE : status;
        if (verdict.normwise && verdict.entrywise) {
            schur->backward_error = verdict.backward_error;
            return NZ_OK;
        }
        if (!may_improve(solver, &verdict))
            return NZ_ERR_INACCURATE;
        RETURN_IF_FAILED(nz_factor_loaded(ctx, solver, true));
    }
}

/* The last resort, where only refinement makes the factor accurate: a solve for each column. */
static nz_status solve_for_columns(nz_context *ctx, const nz_schur *schur)
{
    nz_dense update = schur->parts.complement, v, y;
    nz_status status = NZ_OK;
    RETURN_IF_FAILED(nz_take_vectors(ctx, update.type, update.rows, NZ_MAX_WIDTH, &v));
    RETURN_IF_FAILED(
        nz_take_vectors(ctx, update.type, schur->parts.size[NZ_INTERIOR], NZ_MAX_WIDTH, &y));
    for (int64_t first = 0; first < update.cols; first += NZ_MAX_WIDTH) {
        v.cols = y.cols = NZ_MIN(update.cols - first, NZ_MAX_WIDTH);
        RETURN_IF_FAILED(nz_progress(ctx, "complement", (double)first / (double)update.cols));
        RETURN_IF_FAILED(nz_dense_fill(ctx, nz_real(0), v));
        RETURN_IF_FAILED(
            nz_dense_fill(ctx, nz_real(1), nz_diagonal_of(nz_row_range(v, first, v.cols))));
        if (!nz_has_answer(status = nz_extend(ctx, schur, NZ_OP_NONE, v, y)))
            return status;
        RETURN_IF_FAILED(nz_couple(ctx, schur, NZ_OP_NONE, NZ_INTERFACE, -1, y, 0,
                                   nz_column_range(update, first, v.cols)));
    }
    return status;
}

static nz_status form_update(nz_context *ctx, nz_schur *schur)
{
    schur->backward_error = 0;
    if (!nz_has_outer_entries(schur->solver))
        return nz_clear(ctx, schur->parts.complement);
    nz_scratch_enter(ctx);
    nz_status status = take_from_factor(ctx, schur);
    if (status == NZ_ERR_INACCURATE && schur->solver->stage == NZ_STAGE_FACTORED)
        status = solve_for_columns(ctx, schur);
    nz_scratch_leave(ctx);
    return status;
}

nz_status nz_form_complement(nz_context *ctx, nz_schur *schur)
{
    const nz_sparse *corner = schur->parts.block[NZ_INTERFACE][NZ_INTERFACE];
    nz_structure structure;
    double largest;
    nz_status status = form_update(ctx, schur);
    if (!nz_has_answer(status))
        return status;
    RETURN_IF_FAILED(nz_pattern_structure(ctx, corner->pattern, ctx->device, false, &structure));
    nz_place_job job = {
        .over = structure.csr, .from = corner->values, .to = schur->parts.complement};
    RETURN_IF_FAILED(NZ_RUN(ctx, ctx->device, nz_add_to_dense, structure.map.cells, &job));
    RETURN_IF_FAILED(nz_dense_norm(ctx, job.to, NZ_NORM_MAX, &largest));
    return isfinite(largest) ? status : nz_fail(ctx, NZ_ERR_INACCURATE, "the complement overflows");
}
