/* The CPU's engine: planning, the memory for values, and the factorization. */
#include "cpu/engine/engine.h"

#include "core/accuracy.h"
#include "core/carver.h"
#include "core/processor.h"
#include "cpu/backend.h"
#include "cpu/engine/cost.h"
#include "cpu/engine/float_mode.h"
#include "cpu/engine/kernels.h"
#include "cpu/lanes/lanes.h"

#include <string.h>

/* Kernels read, but do not use, up to a strip's columns past the end of a panel. */
enum { PANEL_SLACK = 16 };

static nz_product *find_product(nz_type type)
{
    return NZ_FOR_ISA(nz_widest_isa(), kernels)[type]->product;
}

/* Returns the bytes of all that a factorization writes. The first `*zeroed` must start as zero. */
static size_t carve_values(nz_factors *plan, int threads, void *base, size_t *zeroed)
{
    nz_carver block = {base, .alignment = NZ_CACHE_LINE};
    size_t scalar = nz_type_size(plan->type), vector = plan->lanes * scalar;
    int64_t columns = plan->column_count + NZ_BLOCK;
    nz_diagonal *diagonal = &plan->diagonal;
    if (plan->kind != NZ_KIND_CHOLESKY)
        diagonal->moved = nz_carve(&block, columns, 1);
    if (nz_takes_pairs(plan->kind)) {
        diagonal->mate = nz_carve(&block, columns, 1);
        diagonal->d_off = nz_carve(&block, columns, scalar);
        diagonal->inverse_off = nz_carve(&block, columns, scalar);
    }
    *zeroed = block.used;
    diagonal->d = nz_carve(&block, columns, scalar);
    diagonal->inverse = nz_carve(&block, columns, scalar);
    plan->panels = nz_carve(&block, plan->panel_vectors + PANEL_SLACK, vector);
    plan->arena = nz_carve(&block, plan->arena_vectors, vector);
    plan->stacks =
        nz_carve(&block, threads * (plan->stack_vectors + plan->scratch_vectors), vector);
    plan->coupling = nz_carve(&block, nz_coupling_count(plan->symbolic), scalar);
    plan->tallies = nz_carve(&block, threads, sizeof(nz_tally));
    plan->team_state = nz_carve(&block, 1, nz_team_bytes(plan, threads, 1));
    return block.used;
}

static int choose_threads(const nz_context *ctx, const nz_factors *plan)
{
    return NZ_MIN(ctx->threads, plan->threads ? plan->threads : plan->useful_threads);
}

/* The stacks are made for the first factorization's team; later ones are no larger. */
static nz_status allocate_values(nz_context *ctx, nz_factors *plan)
{
    int threads = choose_threads(ctx, plan);
    size_t zeroed, bytes = carve_values(plan, threads, NULL, &zeroed);
    char *base = nz_take(ctx, &plan->pool, (int64_t)bytes, 1);
    plan->pool.failed = false;
    if (!base)
        return nz_out_of_memory(ctx);
    carve_values(plan, threads, base, &zeroed);
    memset(base, 0, zeroed);
    plan->threads = threads;
    plan->info.bytes = nz_pool_bytes(&plan->pool, NZ_CPU);
    return NZ_OK;
}

static void destroy(nz_factors *plan)
{
    if (plan)
        nz_pool_free(&plan->pool);
}

nz_status nz_cpu_plan(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind, nz_type type,
                      nz_isa isa, nz_factors **out)
{
    *out = NULL;
    nz_pool pool = {0};
    nz_factors *plan = nz_take(ctx, &pool, 1, sizeof *plan);
    if (!plan)
        return nz_out_of_memory(ctx);
    const nz_kernels *kernels = NZ_FOR_ISA(isa, kernels)[type];
    *plan = (nz_factors){
        .info = {.entries = symbolic->factor_entries, .flops = symbolic->flops},
        .pool = pool,
        .symbolic = symbolic,
        .isa = isa,
        .kernels = kernels,
        .kind = kind,
        .type = type,
        .paired = nz_takes_pairs(kind) ? symbolic->paired : NULL,
        .lanes = kernels->lanes,
        .sides = nz_sides(kind),
    };
    static void (*const steps[])(const nz_context *, nz_factors *) = {
        nz_group_fronts, nz_compile_bundles, nz_lay_out_panels, nz_cut_into_jobs, nz_place_updates};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        steps[i](ctx, plan);
        nz_status status =
            plan->pool.failed ? nz_out_of_memory(ctx) : nz_progress(ctx, "analysis", 0.95);
        if (status != NZ_OK) {
            destroy(plan);
            return status;
        }
    }
    size_t zeroed, header = 128; /* at least what the heap adds to a block */
    plan->info.bytes = nz_pool_bytes(&plan->pool, NZ_CPU) + header +
                       carve_values(plan, choose_threads(ctx, plan), NULL, &zeroed);
    *out = plan;
    return NZ_OK;
}

static nz_status plan_widest(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind,
                             nz_type type, int32_t members, nz_factors **out)
{
    (void)members;
    return nz_cpu_plan(ctx, symbolic, kind, type, nz_widest_isa(), out);
}

static nz_status replicate(nz_context *ctx, const nz_factors *plan, nz_factors **out)
{
    nz_pool pool = {0};
    nz_factors *replica = nz_take(ctx, &pool, 1, sizeof *replica);
    if (!replica)
        return nz_out_of_memory(ctx);
    *replica = *plan;
    replica->pool = pool;
    replica->threads = 0;
    *out = replica;
    return NZ_OK;
}

static nz_factor_report sum_tallies(const nz_factors *plan, int threads, int32_t breakdown)
{
    nz_factor_report sum = {.breakdown = breakdown};
    for (int t = 0; t < threads && plan->kind != NZ_KIND_CHOLESKY; t++) {
        const nz_factor_report *part = &plan->tallies[t].report;
        sum.max_multiplier = nz_worse(sum.max_multiplier, part->max_multiplier);
        sum.negative += plan->kind == NZ_KIND_LDLH ? part->negative : 0;
        sum.tiny += part->tiny;
    }
    return sum;
}

static nz_status factor(nz_context *ctx, nz_factors *plan, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip, nz_factor_report *report)
{
    if (skip && *skip)
        return NZ_OK;
    if (!plan->threads)
        RETURN_IF_FAILED(allocate_values(ctx, plan));
    int threads = choose_threads(ctx, plan);
    for (int t = 0; t < threads; t++)
        plan->tallies[t].report = (nz_factor_report){0};
    atomic_int breakdown = 0;
    nz_factoring work = {plan, values, *pivoting, &breakdown};
    plan->kernels->gather(plan->coupling, values, plan->symbolic->coupling.source,
                          nz_coupling_count(plan->symbolic));
    if (threads > 1 || ctx->progress || !plan->in_postorder) {
        nz_pass pass = {NZ_PASS_FACTOR, plan->kernels->factor, &work};
        RETURN_IF_FAILED(nz_run_team(ctx, plan, (nz_span){0, plan->job_count}, &pass, 1, threads,
                                     plan->team_state));
    } else {
        uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
        plan->kernels->factor(&work, &(nz_task){.fronts = {0, plan->front_count}});
        nz_swap_float_mode(mode);
    }
    *report = sum_tallies(plan, threads, breakdown);
    return NZ_OK;
}

const nz_engine nz_cpu_engine = {
    .cost = {nz_cpu_front_work, nz_cpu_front_span, .max_stages = 1024},
    .plan = plan_widest,
    .destroy = destroy,
    .factor = factor,
    .workspace_bytes = nz_cpu_workspace_bytes,
    .solve = nz_cpu_solve,
    .read_update = nz_cpu_read_update,
    .replicate = replicate,
    .find_product = find_product,
    .find_lanes = nz_widest_lanes,
};
