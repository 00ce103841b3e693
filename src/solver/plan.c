/* Makes and replaces the plan, keeping as much of the old one as still fits. */
#include "solver/outer.h"

void nz_plan_free(nz_solver *solver)
{
    nz_plan *plan = &solver->plan;
    nz_results_free(plan);
    if (plan->factors)
        solver->system.backend->engine->destroy(plan->factors);
    nz_symbolic_destroy(plan->symbolic);
    nz_pool_free(&plan->pool);
    *plan = (nz_plan){0};
}

static nz_type factor_type(const nz_solver *solver)
{
    nz_type type = solver->system.type;
    return solver->narrow ? nz_make_type(nz_is_complex(type), true) : type;
}

static void describe_plan(const nz_context *ctx, nz_solver *solver)
{
    enum { BOOKKEEPING = 2048 }; /* the headers and padding of the blocks yet to come */
    const nz_plan *plan = &solver->plan;
    const nz_factors_info *info = nz_factors_describe(plan->factors);
    nz_solver_stats *stats = &solver->stats;
    size_t scaled_entries =
        nz_factors_unscaled(solver) ? 0 : (size_t)nz_system_nnz(&solver->system);
    stats->method = plan->kind == NZ_KIND_CHOLESKY ? NZ_METHOD_CHOLESKY
                    : plan->kind == NZ_KIND_LU     ? NZ_METHOD_LU
                                                   : NZ_METHOD_LDLT;
    stats->factor_entries = info->entries;
    stats->flops = info->flops;
    stats->factor_type = plan->type;
    stats->peak_bytes = info->bytes + nz_system_bytes(&solver->system, ctx->device) +
                        scaled_entries * nz_type_size(plan->type) +
                        nz_pool_bytes(&plan->pool, ctx->device) +
                        nz_pool_bytes(&plan->symbolic->pool, ctx->device) +
                        nz_workspace_bytes(ctx, solver, 1) + BOOKKEEPING;
    solver->usual_refinements = 0;
}

void nz_adopt_plan(const nz_context *ctx, nz_solver *solver, nz_plan plan)
{
    nz_plan_free(solver);
    solver->plan = plan;
    describe_plan(ctx, solver);
}

nz_status nz_plan_engine(nz_context *ctx, nz_solver *solver, nz_kind kind)
{
    const nz_engine *engine = ctx->backend->engine;
    nz_plan *plan = &solver->plan;
    nz_factors *factors = NULL;
    RETURN_IF_FAILED(engine->plan(ctx, plan->symbolic, kind, factor_type(solver), 1, &factors));
    nz_results_free(plan);
    engine->destroy(plan->factors);
    plan->factors = factors;
    plan->kind = kind;
    plan->type = factor_type(solver);
    plan->has_memory = false;
    describe_plan(ctx, solver);
    return NZ_OK;
}

static nz_status place_order(nz_context *ctx, nz_plan *plan, const int32_t *order,
                             const int32_t **out, const int32_t **inverse)
{
    int32_t n = plan->symbolic->n;
    int32_t *made = nz_take_on(ctx, &plan->pool, ctx->device, n, sizeof *made);
    if (!made)
        return nz_out_of_memory(ctx);
    if (ctx->device != NZ_CPU) {
        *out = made;
        return ctx->backend->upload(ctx, made, order, (size_t)n * sizeof *made);
    }
    for (int32_t p = 0; p < n; p++)
        made[order[p]] = p;
    *out = order;
    *inverse = made;
    return NZ_OK;
}

/* A NULL `order` asks for a new ordering. */
static nz_status replace_plan(nz_context *ctx, nz_solver *solver, nz_kind kind,
                              const int32_t *order, const int32_t *match, bool keep_order)
{
    nz_cost_model cost = ctx->backend->engine->cost;
    if (solver->one_stage)
        cost.max_stages = 1, cost.stage_seconds = 0;
    nz_analysis_request request = {.kind = kind,
                                   .cost = &cost,
                                   .ordering = order ? NZ_ORDERING_GIVEN : solver->options.ordering,
                                   .given = order ? order : solver->given_order,
                                   .matched_row = kind == NZ_KIND_LU ? match : NULL,
                                   .partner = kind == NZ_KIND_LU ? NULL : match,
                                   .keep_order = keep_order,
                                   .outer = nz_has_outer_entries(solver) ? &solver->outer->pattern
                                                                         : NULL};
    nz_plan made = {.kind = kind, .type = factor_type(solver), .searched = keep_order};
    nz_status status;
    if (kind == NZ_KIND_LU)
        TRY(nz_system_host_transpose(ctx, &solver->system, &request.transpose));
    TRY(nz_symbolic_create(ctx, &solver->system.host, &request, &made.symbolic));
    TRY(place_order(ctx, &made, made.symbolic->col_order, &made.col_order, &made.col_position));
    made.row_order = made.col_order;
    made.row_position = made.col_position;
    if (made.symbolic->row_order != made.symbolic->col_order)
        TRY(place_order(ctx, &made, made.symbolic->row_order, &made.row_order, &made.row_position));
    TRY(ctx->backend->engine->plan(ctx, made.symbolic, kind, made.type, 1, &made.factors));
    nz_adopt_plan(ctx, solver, made);
    if (!order) {
        solver->stats.ordering = made.symbolic->ordering;
        solver->stats.analyses++;
    }
    return NZ_OK;
done:
    nz_symbolic_destroy(made.symbolic);
    nz_pool_free(&made.pool);
    return status;
}

/* What a matching would say of the unknown at position p of the plan. */
static int32_t planned_match(const nz_plan *plan, int32_t p)
{
    const nz_symbolic *symbolic = plan->symbolic;
    if (plan->kind == NZ_KIND_LU)
        return symbolic->row_order[p];
    if (symbolic->paired && symbolic->paired[p])
        return symbolic->col_order[p + 1];
    return symbolic->paired && p > 0 && symbolic->paired[p - 1] ? symbolic->col_order[p - 1] : -1;
}

/* Whether the plan has the pivots that `match` asks for. Across kinds only 1x1 ones can agree. */
static bool has_pivots(const nz_plan *plan, nz_kind kind, const int32_t *match)
{
    bool same_family = (kind == NZ_KIND_LU) == (plan->kind == NZ_KIND_LU);
    for (int32_t p = 0; p < plan->symbolic->n; p++) {
        int32_t j = plan->symbolic->col_order[p], planned = planned_match(plan, p);
        int32_t had = planned < 0 ? j : planned, wanted = !match || match[j] < 0 ? j : match[j];
        if (had != wanted || (!same_family && wanted != j))
            return false;
    }
    return true;
}

nz_status nz_plan_with_match(nz_context *ctx, nz_solver *solver, nz_kind kind, const int32_t *match,
                             bool *changed)
{
    const nz_plan *plan = &solver->plan;
    *changed = true;
    if (!plan->symbolic || !has_pivots(plan, kind, match))
        return replace_plan(ctx, solver, kind, NULL, match, false);
    if ((kind == NZ_KIND_LU) != (plan->kind == NZ_KIND_LU))
        return replace_plan(ctx, solver, kind, plan->symbolic->col_order, match, false);
    if (kind != plan->kind)
        return nz_plan_engine(ctx, solver, kind);
    *changed = false;
    return NZ_OK;
}

nz_status nz_plan_in_order(nz_context *ctx, nz_solver *solver, const int32_t *order,
                           const int32_t *match)
{
    return replace_plan(ctx, solver, solver->plan.kind, order, match, true);
}

static nz_status plan_with_same_pivots(nz_context *ctx, nz_solver *solver, bool reorder)
{
    const nz_plan *plan = &solver->plan;
    const nz_symbolic *symbolic = plan->symbolic;
    int32_t *match = nz_alloc(ctx, symbolic->n, sizeof *match);
    if (!match)
        return nz_out_of_memory(ctx);
    for (int32_t p = 0; p < symbolic->n; p++)
        match[symbolic->col_order[p]] = planned_match(plan, p);
    nz_status status = replace_plan(ctx, solver, plan->kind, reorder ? NULL : symbolic->col_order,
                                    plan->kind == NZ_KIND_CHOLESKY ? NULL : match, false);
    nz_free(match);
    return status;
}

/* New cells on the diagonal make no fill unless LU has moved it. */
nz_status nz_plan_for_new_cells(nz_context *ctx, nz_solver *solver)
{
    const nz_plan *plan = &solver->plan;
    return plan_with_same_pivots(ctx, solver,
                                 plan->kind == NZ_KIND_LU && !has_pivots(plan, NZ_KIND_LU, NULL));
}

nz_status nz_plan_in_one_stage(nz_context *ctx, nz_solver *solver)
{
    solver->one_stage = true;
    return plan_with_same_pivots(ctx, solver, true);
}
