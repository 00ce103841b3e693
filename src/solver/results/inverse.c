/* Selected inversion. The factors' pattern holds the inverse on that of A^T, whatever the matching
 * and the stages: where an entry of A couples two stages, that of A^-T is zero. */
#include "solver/results/picks.h"
#include "solver/results/results.h"

void nz_selection_free(nz_selection *selection)
{
    nz_solver_destroy(selection->twin);
    nz_sparse_destroy(selection->completed);
    nz_pattern_destroy(selection->pattern);
    nz_pool_free(&selection->pool);
    *selection = (nz_selection){0};
}

static nz_selection *current_selection(nz_solver *solver)
{
    nz_selection *selection = &solver->plan.results->selection;
    if (selection->pattern != solver->system.pattern) {
        nz_selection_free(selection);
        selection->pattern = nz_pattern_share(solver->system.pattern);
    }
    return selection;
}

/* Makes the picks that the selection keeps for `op`, unless it has them. The twin leaves each
 * entry of the inverse in its own cell, as the engine does for NZ_OP_TRANSPOSE. */
static nz_status find_picks(nz_context *ctx, nz_solver *solver, nz_op op, bool from_twin)
{
    const nz_system *system = &solver->system;
    nz_selection *selection = current_selection(solver);
    nz_kind kind = solver->plan.kind;
    nz_rows host;
    if (selection->picks[op])
        return NZ_OK;
    RETURN_IF_FAILED(nz_pattern_rows(ctx, system->pattern, NZ_CPU, false, NZ_BY_SCALARS, &host));
    nz_inverse_cells cells = {.csr = host.csr,
                              .map = host.map,
                              .entries = system->given->info.entries,
                              .mirrored = system->given->mirrored,
                              .declared = system->given->info.symmetry,
                              .order = kind == NZ_KIND_LU ? NULL : solver->plan.symbolic->col_order,
                              .hermitian = kind != NZ_KIND_LDLT};
    return nz_make_picks(ctx, &cells, from_twin ? NZ_OP_TRANSPOSE : op, &selection->pool,
                         &selection->picks[op]);
}

/* The cells that the engine never writes stay zero. */
static nz_status plan_inverse(nz_context *ctx, nz_solver *solver)
{
    struct nz_results *results = solver->plan.results;
    size_t bytes = (size_t)nz_system_nnz(&solver->system) * nz_type_size(solver->system.type);
    nz_status status;
    nz_pool pool = {0};
    void *cells = nz_take_on(ctx, &pool, ctx->device, (int64_t)bytes, 1), *plan;
    TRY(cells ? ctx->backend->zero(ctx, cells, bytes) : nz_out_of_memory(ctx));
    TRY(ctx->backend->factors->plan_inverse(ctx, solver->plan.factors, &pool, &plan));
    nz_pool_absorb(&results->inverse_pool, &pool);
    results->inverse_cells = cells;
    results->inverse_plan = plan;
done:
    nz_pool_free(&pool);
    return status;
}

static nz_status invert(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense values)
{
    RETURN_IF_FAILED(nz_provide(ctx, solver, NZ_TESTED | NZ_INVERTIBLE));
    struct nz_results *results = solver->plan.results;
    const double *const scale[2] = {nz_factored_scale(solver, 0), nz_factored_scale(solver, 1)};
    if (!results->inverse_plan)
        RETURN_IF_FAILED(plan_inverse(ctx, solver));
    RETURN_IF_FAILED(find_picks(ctx, solver, op, false));
    RETURN_IF_FAILED(ctx->backend->factors->invert(ctx, solver->plan.factors, results->inverse_plan,
                                                   results->inverse_cells));
    return nz_apply_picks(ctx, results->selection.picks[op], results->inverse_cells, scale, values);
}

/* A matrix whose entries are the system's cells, on a pattern that may have their mirror images
 * too. */
static nz_status complete_cells(nz_context *ctx, const nz_system *system, bool mirrored,
                                nz_sparse **out)
{
    nz_status status;
    nz_pattern *cells = nz_pattern_allocate(ctx, NZ_CPU), *completed = NULL;
    TRY(cells ? NZ_OK : nz_out_of_memory(ctx));
    nz_pattern_settle(
        cells, &(nz_rows){system->host, {.cells = nz_system_nnz(system)}, {1, 1, false}, 1}, false);
    TRY(nz_pattern_complete(ctx, cells, mirrored, false, &completed));
    TRY(nz_sparse_on_pattern(
        ctx, completed, nz_vector(ctx->device, system->type, nz_system_nnz(system), system->values),
        NZ_BORROW, out));
done:
    nz_pattern_destroy(cells);
    nz_pattern_destroy(completed);
    return status;
}

static nz_status make_twin(nz_context *ctx, const nz_solver *solver, nz_selection *selection)
{
    const nz_system *system = &solver->system;
    if (!selection->completed)
        RETURN_IF_FAILED(complete_cells(ctx, system, !selection->by_rows, &selection->completed));
    if (!selection->twin_cells)
        selection->twin_cells = nz_take_on(ctx, &selection->pool, ctx->device,
                                           nz_system_nnz(system), nz_type_size(system->type));
    if (!selection->twin_cells)
        return nz_out_of_memory(ctx);
    RETURN_IF_FAILED(nz_solver_create_like(ctx, solver, &selection->twin));
    selection->twin->options.method = NZ_METHOD_LU;
    selection->twin->options.mixed_precision = false;
    return NZ_OK;
}

/* Pivots far off the diagonal scatter the new cells over the factors, which may then be nearly
 * dense. The inversion takes thrice their flops, at a far higher rate than solves reach. */
static bool solves_cost_less(nz_context *ctx, const nz_solver *solver, const nz_solver *twin)
{
    double advantage = ctx->device == NZ_CPU ? 4 : 30, bytes = 3.0 * (double)twin->stats.peak_bytes;
    double n = nz_system_rows(&solver->system),
           checks = (double)nz_system_nnz(&solver->system) + 4 * n;
    double of_solves = 2 * n * ((double)solver->stats.factor_entries + checks);
    if (3 * twin->stats.flops > advantage * of_solves)
        return true;
    return twin->stats.factor_entries > 2 * solver->stats.factor_entries &&
           bytes > (double)NZ_MIN(nz_memory_left(ctx), ctx->backend->free_bytes(ctx));
}

/* A second solver has the larger pattern, so that this one's factorizations stay as fast. */
static nz_status factor_twin(nz_context *ctx, nz_solver *solver)
{
    nz_selection *selection = current_selection(solver);
    if (!selection->twin) {
        solver->plan.derived &= ~NZ_TWINNED;
        RETURN_IF_FAILED(make_twin(ctx, solver, selection));
    }
    if (solver->plan.derived & NZ_TWINNED)
        return NZ_OK;
    if (selection->twin->stage == NZ_STAGE_NEW && !selection->by_rows) {
        RETURN_IF_FAILED(nz_analyze(ctx, selection->twin, selection->completed));
        if (solves_cost_less(ctx, solver, selection->twin)) {
            nz_selection_free(selection);
            current_selection(solver)->by_rows = true;
            RETURN_IF_FAILED(make_twin(ctx, solver, selection));
        }
    }
    return nz_factor(ctx, selection->twin, selection->completed);
}

/* The new cells make little fill unless the pivots lie far off the diagonal. A captured graph would
 * go on with the old plan. */
static bool twin_is_as_good(const nz_solver *solver, const nz_solver *twin)
{
    const double allowance = 1.5;
    const nz_symbolic *own = solver->plan.symbolic, *larger = twin->plan.symbolic;
    return !solver->factored_async && !solver->solved_async &&
           larger->seconds <= allowance * own->seconds;
}

/* The solver takes over the twin's pattern, scales and plan, and so needs no twin any more. */
static nz_status become_twin(nz_context *ctx, nz_solver *solver, nz_solver *twin)
{
    nz_system *system = &solver->system;
    RETURN_IF_FAILED(
        nz_system_bind(ctx, system, system->given, system->type, true, system->has_diagonal));
    nz_status status;
    TRY(ctx->backend->copy(ctx, system->values, twin->system.values,
                           (size_t)nz_system_nnz(system) * nz_type_size(system->type)));
    TRY(ctx->backend->copy(ctx, system->row_scale, twin->system.row_scale,
                           2 * (size_t)nz_system_rows(system) * sizeof(double)));
    TRY(ctx->backend->wait(ctx));
done:
    solver->stage = status == NZ_OK ? NZ_STAGE_INTERRUPTED : NZ_STAGE_ANALYZED;
    solver->narrow = false;
    solver->makeshift = twin->makeshift;
    solver->effort = twin->effort;
    solver->stats.analyses++;
    solver->stats.ordering = twin->stats.ordering;
    nz_plan plan = twin->plan;
    twin->plan = (nz_plan){0};
    nz_adopt_plan(ctx, solver, plan); /* the twin goes with the old one */
    return status;
}

static nz_status invert_by_twin(nz_context *ctx, nz_solver *solver, nz_dense values)
{
    const nz_system *system = &solver->system;
    nz_selection *selection = current_selection(solver);
    RETURN_IF_FAILED(factor_twin(ctx, solver));
    nz_dense cells =
        nz_vector(ctx->device, system->type, nz_system_nnz(system), selection->twin_cells);
    nz_status status = selection->by_rows
                           ? nz_invert_by_rows(ctx, selection->twin, cells)
                           : nz_selected_inverse(ctx, selection->twin, NZ_OP_NONE, cells);
    if (status > NZ_NEAR_SINGULAR)
        return status;
    /* Its pivots have passed their tests by now. */
    if (!selection->by_rows && twin_is_as_good(solver, selection->twin)) {
        RETURN_IF_FAILED(become_twin(ctx, solver, selection->twin));
        return invert(ctx, solver, NZ_OP_NONE, values);
    }
    solver->plan.derived |= NZ_TWINNED;
    RETURN_IF_FAILED(find_picks(ctx, solver, NZ_OP_NONE, true));
    RETURN_IF_FAILED(nz_apply_picks(ctx, selection->picks[NZ_OP_NONE], selection->twin_cells,
                                    (const double *const[2]){NULL, NULL}, values));
    return status;
}

nz_status nz_selected_inverse(nz_context *ctx, nz_solver *solver, nz_op op, nz_dense values)
{
    NZ_ENTER(ctx, solver);
    RETURN_IF_FAILED(nz_check_op(ctx, op));
    RETURN_IF_FAILED(nz_check_output(ctx, values, "values"));
    RETURN_IF_FAILED(nz_hold_factor(ctx, solver, NZ_EXCLUSIVE));
    const nz_system *system = &solver->system;
    nz_status status;
    TRY(nz_check_shape(ctx, values, system->given->info.entries, 1, "values"));
    TRY(nz_check_type(ctx, values, system->type, "values"));
    if (nz_is_empty(solver))
        goto done;
    if (op == NZ_OP_NONE && !system->self_transposed &&
        !nz_is_symmetric_structure(&system->structure))
        TRY(invert_by_twin(ctx, solver, values));
    else
        TRY(invert(ctx, solver, op, values));
done:
    return nz_let_go(ctx, solver, status);
}
