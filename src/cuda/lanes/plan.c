/* The tables of the GPU's engines for small members, and the making of their plans. */
#include "cuda/lanes/plan.h"

#include "core/scalar.h"
#include "core/shipment.h"
#include "cuda/lanes/lanes.h"
#include "cuda/passes/passes.h"

/* Teams share a warp only while that leaves room for many warps. */
enum { SHARED_BYTES_FOR_TEAMS = 8 * 1024 };

static size_t shared_bytes(int64_t cells, int64_t n, nz_type type)
{
    return (size_t)(cells + WIDEST_SWEEP * n + 1) * nz_type_size(type);
}

/* A long program pays only if there are members enough to fill the card. */
static bool suit(const nz_symbolic *symbolic, nz_kind kind, nz_type type, int32_t members)
{
    enum { MOST_FLOPS = 300000, FLOPS_PER_MEMBER = 2000 };
    int64_t cells = symbolic->factor_entries + nz_coupling_count(symbolic) +
                    (kind != NZ_KIND_LU && symbolic->paired ? symbolic->n : 0);
    return nz_can_find_exact(symbolic) &&
           shared_bytes(cells, symbolic->n, type) <= LANES_SHARED_BYTES &&
           symbolic->flops <= fmin(MOST_FLOPS, (double)FLOPS_PER_MEMBER * members);
}

static nz_shipment to_card(nz_context *ctx, nz_factors *factors)
{
    return (nz_shipment){ctx, NZ_CPU, NZ_CUDA, &factors->pool, NZ_OK};
}

static nz_status send_program(nz_context *ctx, nz_factors *factors, lane_program program,
                              lane_program *out)
{
    if (!program.steps)
        return nz_out_of_memory(ctx);
    nz_shipment shipment = to_card(ctx, factors);
    int64_t steps = (int64_t)(program.rounds + ROUNDS_TOGETHER) * program.team;
    *out = program;
    out->steps = nz_ship(&shipment, program.steps, steps, sizeof *program.steps);
    return shipment.status;
}

static nz_status send_programs(nz_context *ctx, nz_pool *scratch, const nz_exact *exact,
                               nz_factors *factors)
{
    lane_plan *plan = &factors->plan;
    size_t bytes = shared_bytes(plan->cells, plan->n, factors->type);
    int fewest = 1;
    while (fewest < WIDEST_TEAM && WIDEST_TEAM / fewest * bytes > SHARED_BYTES_FOR_TEAMS)
        fewest *= 2;
    RETURN_IF_FAILED(send_program(
        ctx, factors, nz_program_factorization(ctx, scratch, exact, fewest), &plan->factor));
    for (int transposed = 0; transposed <= (plan->kind == NZ_KIND_LU); transposed++)
        RETURN_IF_FAILED(send_program(ctx, factors,
                                      nz_program_solve(ctx, scratch, exact, transposed, fewest),
                                      &plan->solve[transposed]));
    return NZ_OK;
}

static void describe_row(const nz_exact *exact, int32_t p, int32_t stage_begin,
                         const uint16_t *cell, int32_t *source, uint16_t *pivot)
{
    for (int32_t e = exact->entries.start[p]; e < exact->entries.start[p + 1]; e++)
        source[cell[exact->entries.col[e]]] = exact->source[e];
    for (int32_t f = exact->upper.start[p]; f < exact->upper.start[p + 1]; f++)
        pivot[cell_of_upper(exact, f)] = (uint16_t)p;
    for (int32_t e = exact->lower.start[p]; !exact->mirror && e < exact->lower.start[p + 1]; e++)
        if (exact->lower.col[e] >= stage_begin)
            pivot[cell_of_lower(exact, e)] = (uint16_t)exact->lower.col[e];
}

static nz_status send_cells(nz_context *ctx, nz_pool *scratch, const nz_exact *exact,
                            nz_factors *factors)
{
    lane_plan *plan = &factors->plan;
    int32_t *source = nz_take(ctx, scratch, plan->cells, sizeof *source);
    uint16_t *pivot = nz_take(ctx, scratch, plan->cells, sizeof *pivot),
             *cell = nz_take(ctx, scratch, plan->n, sizeof *cell);
    if (scratch->failed)
        return nz_out_of_memory(ctx);
    for (int32_t k = 0; k < plan->cells; k++)
        source[k] = -1, pivot[k] = NO_CELL;
    for (int32_t stage = 0; stage < exact->stages; stage++) {
        for (int32_t p = exact->stage_start[stage]; p < exact->stage_start[stage + 1]; p++) {
            nz_find_cells(exact, p, cell);
            describe_row(exact, p, exact->stage_start[stage], cell, source, pivot);
        }
    }
    nz_shipment shipment = to_card(ctx, factors);
    plan->source = nz_ship(&shipment, source, plan->cells, sizeof *source);
    plan->pivot = nz_ship(&shipment, pivot, plan->cells, sizeof *pivot);
    return shipment.status;
}

static nz_status send_pairs(nz_context *ctx, nz_pool *scratch, const nz_exact *exact,
                            nz_factors *factors)
{
    lane_plan *plan = &factors->plan;
    uint16_t *neighbour = nz_take_zero(ctx, scratch, plan->cells, sizeof *neighbour);
    if (!neighbour)
        return nz_out_of_memory(ctx);
    for (int32_t p = 0; p < exact->n; p++)
        for (int32_t f = exact->upper.start[p]; f < exact->upper.start[p + 1]; f++)
            neighbour[cell_of_upper(exact, f)] =
                (uint16_t)cell_of_upper(exact, f + way_to_neighbour(exact, p));
    nz_shipment shipment = to_card(ctx, factors);
    plan->mate = nz_ship(&shipment, exact->mate, exact->n, sizeof *exact->mate);
    plan->neighbour = nz_ship(&shipment, neighbour, plan->cells, sizeof *neighbour);
    return shipment.status;
}

static void destroy(nz_factors *factors)
{
    if (factors)
        nz_pool_free(&factors->pool);
}

static nz_status fill_lanes(nz_context *ctx, nz_pool *scratch, const nz_exact *exact,
                            int32_t members, nz_factors *factors)
{
    lane_plan *plan = &factors->plan;
    *plan = (lane_plan){exact->kind, exact->n, count_cells(exact), members,
                        .entries = exact->entries_of_a};
    RETURN_IF_FAILED(send_cells(ctx, scratch, exact, factors));
    if (exact->mate)
        RETURN_IF_FAILED(send_pairs(ctx, scratch, exact, factors));
    RETURN_IF_FAILED(send_programs(ctx, scratch, exact, factors));
    plan->values = nz_take_on(ctx, &factors->pool, NZ_CUDA, (int64_t)members * plan->cells,
                              nz_type_size(factors->type));
    return plan->values ? NZ_OK : nz_out_of_memory(ctx);
}

static bool dense_suits(const nz_symbolic *symbolic, nz_kind kind, nz_type type, int32_t members)
{
    (void)members;
    return kind != NZ_KIND_CHOLESKY && symbolic->n <= MOST_DENSE_ROWS &&
           dense_shared_bytes(symbolic->n, type) <= LANES_SHARED_BYTES;
}

static nz_status fill_dense(nz_context *ctx, nz_pool *scratch, const nz_exact *exact,
                            int32_t members, nz_factors *factors)
{
    dense_plan *plan = &factors->dense;
    *plan = (dense_plan){exact->kind, exact->n, members, exact->entries.start[exact->n],
                         .entries = exact->entries_of_a};
    int64_t rows = (int64_t)members * exact->n;
    dense_entry *list = nz_take(ctx, scratch, plan->listed, sizeof *list);
    plan->positions = nz_take_on(ctx, &factors->pool, NZ_CUDA, rows, sizeof *plan->positions);
    plan->values = nz_take_on(ctx, &factors->pool, NZ_CUDA, rows * dense_stride(exact->n),
                              nz_type_size(factors->type));
    if (!list || factors->pool.failed)
        return nz_out_of_memory(ctx);
    for (int32_t p = 0; p < exact->n; p++)
        for (int32_t e = exact->entries.start[p]; e < exact->entries.start[p + 1]; e++)
            list[e] = (dense_entry){exact->source[e], (uint16_t)p, (uint16_t)exact->entries.col[e]};
    nz_shipment shipment = to_card(ctx, factors);
    plan->list = nz_ship(&shipment, list, plan->listed, sizeof *list);
    return shipment.status;
}

static nz_status make_plan(nz_context *ctx, const nz_exact *exact, nz_type type, int32_t members,
                           bool dense, nz_factors **out)
{
    nz_pool pool = {0}, scratch = {0};
    nz_factors *factors = nz_take(ctx, &pool, 1, sizeof *factors);
    if (!factors)
        return nz_out_of_memory(ctx);
    *factors = (nz_factors){.pool = pool, .type = type};
    nz_status status = (dense ? fill_dense : fill_lanes)(ctx, &scratch, exact, members, factors);
    factors->info.bytes = nz_pool_bytes(&factors->pool, NZ_CUDA);
    nz_pool_free(&scratch);
    if (status == NZ_OK)
        *out = factors;
    else
        destroy(factors);
    return status;
}

static nz_status plan_lanes(nz_context *ctx, nz_exact *exact, nz_type type, int32_t members,
                            nz_factors **out)
{
    return make_plan(ctx, exact, type, members, false, out);
}

static nz_status plan_dense(nz_context *ctx, nz_exact *exact, nz_type type, int32_t members,
                            nz_factors **out)
{
    return make_plan(ctx, exact, type, members, true, out);
}

const nz_lanes *nz_cuda_lanes(void)
{
    static const nz_engine dense_engine = {.destroy = destroy,
                                           .factor = nz_cuda_dense_members_factor,
                                           .workspace_bytes = nz_no_workspace,
                                           .solve = nz_cuda_dense_members_solve};
    static const nz_lanes dense = {.count = 1,
                                   .engine = &dense_engine,
                                   .suit = dense_suits,
                                   .plan = plan_dense,
                                   .multiply_pivots = nz_cuda_dense_members_multiply_pivots};
    static const nz_engine engine = {.destroy = destroy,
                                     .factor = nz_cuda_lanes_factor,
                                     .workspace_bytes = nz_no_workspace,
                                     .solve = nz_cuda_lanes_solve};
    static const nz_lanes lanes = {.count = 1,
                                   .engine = &engine,
                                   .suit = suit,
                                   .plan = plan_lanes,
                                   .multiply_pivots = nz_cuda_lanes_multiply_pivots,
                                   .sift = nz_cuda_pass_sift,
                                   .dense = &dense};
    return &lanes;
}
