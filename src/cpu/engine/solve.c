/* Takes a solve through the stages, with a team for those that are worth one. */
#include "core/processor.h"
#include "cpu/engine/engine.h"
#include "cpu/engine/float_mode.h"
#include "cpu/engine/kernels.h"

static int count_threads(const nz_context *ctx, const nz_factors *plan)
{
    int threads = 1;
    for (int32_t s = 0; s < plan->segment_count; s++)
        threads = NZ_MAX(threads, plan->segments[s].threads);
    return NZ_MIN(threads, ctx->threads);
}

/* The workspace holds the team's state and then the rows, from its first whole cache line. */
static size_t state_bytes(const nz_factors *plan, int threads)
{
    return threads > 1 ? nz_team_bytes(plan, threads, 2) : 0;
}

size_t nz_cpu_workspace_bytes(const nz_context *ctx, const nz_factors *plan, int width)
{
    int threads = count_threads(ctx, plan);
    size_t rows = (size_t)(plan->exported_rows + threads * plan->stack_rows);
    return NZ_CACHE_LINE + state_bytes(plan, threads) + rows * nz_row_bytes(plan, width);
}

typedef struct {
    nz_context *ctx;
    nz_solving work;
    const nz_sweeps *sweeps;
    int threads;
    void *team_state;
    nz_span passes; /* forward is 0, and backward 1 */
} solver;

static solver start_solve(nz_context *ctx, const nz_factors *plan, bool transposed, void *x,
                          int width, void *workspace)
{
    int threads = count_threads(ctx, plan);
    char *aligned = (char *)workspace + -(uintptr_t)workspace % NZ_CACHE_LINE;
    return (solver){
        .ctx = ctx,
        .work = {plan, x, width, transposed && plan->kind == NZ_KIND_LU,
                 .rows = aligned + state_bytes(plan, threads)},
        .sweeps = plan->kernels->sweeps[NZ_MIN(width, 3) - 1],
        .threads = threads,
        .team_state = aligned,
        .passes = {0, 2},
    };
}

static void run_passes(const solver *s, const nz_segment *segment, nz_span fronts)
{
    int threads = NZ_MIN(s->threads, segment->threads);
    if (threads > 1) {
        nz_pass passes[] = {{NZ_PASS_FORWARD, s->sweeps->forward, &s->work},
                            {NZ_PASS_BACKWARD, s->sweeps->backward, &s->work}};
        /* Solves report no progress, and so cannot fail. */
        (void)nz_run_team(s->ctx, s->work.plan, segment->jobs, passes + s->passes.begin,
                          s->passes.end - s->passes.begin, threads, s->team_state);
        return;
    }
    if (s->passes.begin == 0)
        s->sweeps->forward(&s->work, &(nz_task){.fronts = fronts});
    if (s->passes.end == 2)
        s->sweeps->backward(&s->work, &(nz_task){.fronts = fronts});
}

static void solve_stage(const solver *s, const nz_segment *segment, int32_t stage)
{
    const nz_symbolic *symbolic = s->work.plan->symbolic;
    const int32_t *start = s->work.plan->stage_start + stage;
    nz_span fronts = {start[0], start[1]};
    nz_span positions = {symbolic->pivot_start[symbolic->stage_start[stage]],
                         symbolic->pivot_start[symbolic->stage_start[stage + 1]]};
    if (symbolic->coupling.start && !s->work.transposed)
        s->sweeps->couple(&s->work, positions);
    run_passes(s, segment, fronts);
    if (symbolic->coupling.start && s->work.transposed)
        s->sweeps->couple(&s->work, positions);
}

static void conjugate(const nz_factors *plan, void *x, int width)
{
    int64_t count = (int64_t)plan->symbolic->n * width;
    for (int64_t i = 0; i < count && plan->type == NZ_COMPLEX128; i++)
        ((double *)x)[2 * i + 1] *= -1;
    for (int64_t i = 0; i < count && plan->type == NZ_COMPLEX64; i++)
        ((float *)x)[2 * i + 1] *= -1;
}

/* The sweeps never conjugate L. For a Hermitian matrix the forward one leaves the conjugate of its
 * result instead, so that the backward one, with L^T, gives the conjugate of the solution. */
nz_status nz_cpu_solve(nz_context *ctx, const nz_factors *plan, bool transposed, void *x, int width,
                       const uint8_t *skip, void *workspace)
{
    if (skip && *skip)
        return NZ_OK;
    bool hermitian = nz_is_hermitian(plan->kind);
    solver s = start_solve(ctx, plan, transposed, x, width, workspace);
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    if (hermitian && transposed)
        conjugate(plan, x, width);
    for (int32_t i = 0; i < plan->segment_count; i++) {
        const nz_segment *segment = &plan->segments[transposed ? plan->segment_count - 1 - i : i];
        nz_span stages = segment->stages;
        for (int32_t k = 0; k < stages.end - stages.begin; k++)
            solve_stage(&s, segment, transposed ? stages.end - 1 - k : stages.begin + k);
    }
    if (hermitian && !transposed)
        conjugate(plan, x, width);
    nz_swap_float_mode(mode);
    return NZ_OK;
}

void nz_cpu_sweep(nz_context *ctx, const nz_factors *plan, int side, bool forward, void *x,
                  int width, void *workspace)
{
    solver s = start_solve(ctx, plan, side == forward, x, width, workspace);
    s.work.without_d = true;
    s.passes = forward ? (nz_span){0, 1} : (nz_span){1, 2};
    uint64_t mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
    solve_stage(&s, plan->segments, 0);
    nz_swap_float_mode(mode);
}
