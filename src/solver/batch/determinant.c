/* The determinants of a slice's members, from factors that have passed the test of a single
 * one. */
#include "solver/results/determinant.h"
#include "solver/batch/batch.h"

nz_status nz_determine_slice(nz_crew *crew)
{
    nz_context *ctx = &crew->ctx;
    const nz_shared_plan *plan = &crew->batch->plan[crew->plan];
    RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR)));
    RETURN_IF_FAILED(nz_test_slice(crew));
    RETURN_IF_FAILED(nz_confine_to(crew, nz_waiting(crew, NZ_HOLDS_FACTOR)));
    if (crew->live == 0)
        return NZ_OK;
    nz_operand a = nz_system_operand(&crew->window.system, NZ_OP_NONE);
    nz_determinant_job job = {crew->window.plan.factors, a.row_scale, a.col_scale};
    RETURN_IF_FAILED(
        nz_buffer_reserve(ctx, &crew->notes, NZ_CPU, crew->count * sizeof(nz_long_product)));
    nz_long_product *products = crew->notes.data;
    RETURN_IF_FAILED((plan->lanes ? plan->lanes->multiply_pivots
                                  : ctx->backend->factors->multiply_pivots)(ctx, &job, products));
    FOR_SELECTED (k, crew)
        crew->job->determinants[crew->first + k] = nz_determinant_of(products[k], plan->order_sign);
    nz_change_selected(crew, NZ_BUSY, 0);
    return NZ_OK;
}
