/* The CUDA engine's table: builds a plan, moves it to the card, and owns its memory. */
#include "analysis/symbolic.h"
#include "core/backend.h"
#include "core/carver.h"
#include "core/scalar.h"
#include "cuda/engine/plan.h"
#include "cuda/lanes/lanes.h"

/* Every stage costs a solve launches of its own. */
enum { MAX_STAGES = 6, ALIGNMENT = 256 };

/* Some tens of milliseconds: from here on, a factorization reports its progress. */
#define LONG_FLOPS 5e11

/* Copies arrays into one allocation on the card, and keeps the first failure. */
typedef struct {
    nz_carver block;
    nz_context *ctx;
    nz_status status;
} uploader;

static const void *send(uploader *c, const void *host, int64_t count, size_t size)
{
    if (!host)
        return NULL;
    void *piece = nz_carve(&c->block, count, size);
    if (piece && c->status == NZ_OK)
        c->status = c->ctx->backend->upload(c->ctx, piece, host, (size_t)count * size);
    return piece;
}

static gpu_plan send_plan(uploader *c, const nz_factors *factors, const nz_symbolic *symbolic)
{
    gpu_plan p = factors->plan;
    const gpu_strip *last = &p.strips[p.strip_count];

    p.fronts = send(c, p.fronts, p.front_count, sizeof *p.fronts);
    p.strips = send(c, p.strips, p.strip_count + 1, sizeof *p.strips);
    p.children = send(c, p.children, p.front_count, sizeof *p.children);
    p.cuts = send(c, p.cuts, factors->cut_count, sizeof *p.cuts);
    p.tasks = send(c, p.tasks, factors->task_count, sizeof *p.tasks);
    p.border = send(c, symbolic->border, factors->border_count, sizeof *p.border);
    p.border_slot = send(c, symbolic->border_slot, factors->border_count, sizeof *p.border_slot);
    p.paired = send(c, symbolic->paired, p.n, sizeof *p.paired);
    for (int side = 0; side < 2; side++) {
        const nz_entry_lists *lists = side ? &symbolic->coupling_t : &symbolic->coupling;
        p.entries[side] = send(c, p.entries[side], last->first_entry[side], sizeof(uint64_t));
        p.coupling[side].start = send(c, lists->start, (int64_t)p.n + 1, sizeof(int64_t));
        p.coupling[side].source = send(c, lists->source, factors->coupling_count, sizeof(int64_t));
        p.coupling[side].index = send(c, lists->index, factors->coupling_count, sizeof(int32_t));
    }
    return p;
}

static void carve_values(nz_carver *c, nz_factors *factors)
{
    gpu_plan *p = &factors->plan;
    size_t size = nz_type_size(factors->type);
    p->factor = nz_carve(c, factors->factor_size, size);
    p->pivots = nz_carve(c, p->n, size);
    p->counters = nz_carve(c, nz_cuda_factor_counters(p), sizeof *p->counters);
    for (int side = 0; side < 2; side++)
        p->coupling[side].values = nz_carve(c, factors->coupling_count, size);
}

static int64_t member_bytes(nz_factors *factors)
{
    nz_carver sizes = {.alignment = ALIGNMENT};
    carve_values(&sizes, factors);
    return (int64_t)sizes.used;
}

static nz_status move_to_card(nz_context *ctx, const nz_symbolic *symbolic, nz_factors *factors)
{
    uploader sizes = {.block.alignment = ALIGNMENT}, card = {sizes.block, .ctx = ctx};
    (void)send_plan(&sizes, factors, symbolic);
    card.block.base = nz_take_on(ctx, &factors->pool, NZ_CUDA, (int64_t)sizes.block.used, 1);
    if (!card.block.base)
        return nz_out_of_memory(ctx);
    factors->plan = send_plan(&card, factors, symbolic);
    factors->plan.member_bytes = member_bytes(factors);
    factors->info.bytes =
        sizes.block.used + (size_t)factors->plan.members * factors->plan.member_bytes;
    return card.status;
}

static void destroy(nz_factors *factors)
{
    if (!factors)
        return;
    nz_pool_free(&factors->value_pool);
    nz_pool_free(&factors->pool);
    nz_free(factors);
}

static nz_status plan(nz_context *ctx, const nz_symbolic *symbolic, nz_kind kind, nz_type type,
                      int32_t members, nz_factors **out)
{
    nz_status status;
    nz_pool scratch = {0};
    nz_factors *factors = nz_alloc(ctx, 1, sizeof *factors);
    if (!factors)
        return nz_out_of_memory(ctx);
    *factors = (nz_factors){
        .info = {.entries = symbolic->factor_entries, .flops = symbolic->flops},
        .type = type,
        .plan = {.kind = kind, .members = members},
        .entry_count = symbolic->entries,
        .coupling_count = nz_coupling_count(symbolic),
    };
    nz_symbolic tree = *symbolic;
    TRY(nz_cuda_add_relays(ctx, &scratch, &tree));
    TRY(nz_cuda_lay_out(ctx, &tree, &scratch, factors));
    TRY(nz_progress(ctx, "analysis", 0.95));
    TRY(nz_cuda_schedule(ctx, &tree, &scratch, factors));
    TRY(move_to_card(ctx, &tree, factors));
    *out = factors;
    factors = NULL;
done:
    destroy(factors);
    nz_pool_free(&scratch);
    return status;
}

static nz_status factor(nz_context *ctx, nz_factors *factors, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip, nz_factor_report *reports)
{
    if (!factors->plan.counters) {
        nz_carver card = {nz_take_on(ctx, &factors->value_pool, NZ_CUDA, factors->plan.members,
                                     (size_t)factors->plan.member_bytes),
                          .alignment = ALIGNMENT};
        if (!card.base) {
            nz_pool_free(&factors->value_pool);
            return nz_out_of_memory(ctx);
        }
        carve_values(&card, factors);
    }
    RETURN_IF_FAILED(nz_cuda_factor(ctx, factors, values, pivoting, skip, reports));
    bool is_long = factors->info.flops > LONG_FLOPS && factors->plan.members == 1;
    return is_long && ctx->progress ? nz_cuda_follow(ctx, factors) : NZ_OK;
}

const nz_engine nz_cuda_engine = {
    .cost = {nz_cuda_front_work, nz_cuda_front_span, MAX_STAGES, .stage_seconds = 30e-6},
    .plan = plan,
    .destroy = destroy,
    .factor = factor,
    .workspace_bytes = nz_cuda_solve_bytes,
    .solve = nz_cuda_solve,
    .find_lanes = nz_cuda_lanes,
    .read_update = nz_cuda_read_update,
};
