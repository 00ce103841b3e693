/* Orders the tasks of the factorization and of the solve.
 *
 * Blocks take tasks in this order and wait inside them, so it must be topological. Tasks are ranked
 * by the number of block columns between them and the end of the root, which puts the critical path
 * first and lets the fronts of one level advance side by side. */
#include "analysis/symbolic.h"
#include "core/scalar.h"
#include "cuda/engine/plan.h"

#include <string.h>

enum {
    WARP_SOLVE_ROWS = 96, /* the largest front that one warp solves with */
    WARP_FRONTS = 1024,   /* fewer do not repay a launch of their own */
    BAND = 12,            /* columns of tiles that are updated together, to share the L2 cache */
};

typedef struct {
    const gpu_front *fronts;
    int sides;
    int32_t *rank; /* of a front's update; its block columns rank just above, the first highest */
    bool *by_warp;
    int64_t *next;   /* for each rank: its count of tasks, and then the place of its next one */
    gpu_task *tasks; /* NULL while counting */
    int64_t count;
} scheduler;

typedef void task_source(scheduler *s, int32_t front);

static void emit(scheduler *s, int32_t rank, gpu_task task)
{
    int64_t place = s->next[rank]++;
    if (s->tasks)
        s->tasks[place] = task;
}

static void emit_tile(scheduler *s, int32_t rank, int32_t f, int32_t row, int32_t col)
{
    for (int side = 0; side < s->sides; side++)
        emit(s, rank, (gpu_task){f, row, col, side});
}

static int32_t block_rank(const scheduler *s, int32_t f, int32_t block)
{
    return s->rank[f] + s->fronts[f].blocks - block;
}

static void factor_tasks(scheduler *s, int32_t f)
{
    const gpu_front *front = &s->fronts[f];
    if (gpu_is_whole(front->pivots, front->border)) {
        emit(s, block_rank(s, f, 0), (gpu_task){f, WHOLE_FRONT, 0, 0});
        return;
    }
    for (int32_t col = 0; col < front->blocks; col++) {
        emit(s, block_rank(s, f, col), (gpu_task){f, col, col, 0});
        for (int32_t row = col + 1; row < front->strips; row++)
            emit_tile(s, block_rank(s, f, col), f, row, col);
    }
    for (int32_t band = front->blocks; band < front->strips; band += BAND)
        for (int32_t row = band; row < front->strips; row++)
            for (int32_t col = band; col < band + BAND && col <= row; col++)
                emit_tile(s, s->rank[f], f, row, col);
}

static void forward_tasks(scheduler *s, int32_t f)
{
    const gpu_front *front = &s->fronts[f];
    if (s->by_warp[f] || gpu_is_whole(front->pivots, front->border)) {
        emit(s, block_rank(s, f, 0), (gpu_task){f, 0, front->strips - 1, 0});
        return;
    }
    for (int32_t row = 0; row < front->strips; row++)
        emit(s, block_rank(s, f, NZ_MIN(row, front->blocks)), (gpu_task){f, row, row, 0});
}

static void backward_tasks(scheduler *s, int32_t f)
{
    for (int32_t col = 0; col < s->fronts[f].blocks; col++)
        emit(s, block_rank(s, f, col), (gpu_task){f, col, col, 1});
}

/* Appends the tasks of the fronts in [first, end) that go to warps, or of the others, by a counting
 * sort on their ranks: from the leaves to the root unless `source` is the backward sweep. */
static void append(scheduler *s, task_source *source, int32_t first, int32_t end, bool by_warp)
{
    int32_t ranks = 0;
    for (int32_t f = first; f < end; f++)
        ranks = NZ_MAX(ranks, block_rank(s, f, 0) + 1);
    memset(s->next, 0, (size_t)ranks * sizeof *s->next);
    gpu_task *tasks = s->tasks;
    s->tasks = NULL;
    for (int32_t f = first; f < end; f++)
        if (s->by_warp[f] == by_warp)
            source(s, f);
    for (int32_t i = 0; i < ranks; i++) {
        int64_t *next = &s->next[source == backward_tasks ? i : ranks - 1 - i];
        s->count += *next;
        *next = s->count - *next;
    }
    s->tasks = tasks;
    for (int32_t f = first; f < end && tasks; f++)
        if (s->by_warp[f] == by_warp)
            source(s, f);
}

/* Gives to warps the subtrees in which no front has more than `rows` rows. */
static void choose_warp_fronts(scheduler *s, int32_t first, int32_t end, int32_t rows)
{
    int32_t chosen = 0;
    memset(s->by_warp + first, true, (size_t)(end - first));
    for (int32_t f = first; f < end; f++) {
        const gpu_front *front = &s->fronts[f];
        s->by_warp[f] &= front->pivots + front->border <= rows;
        if (front->parent >= 0)
            s->by_warp[front->parent] &= s->by_warp[f];
        chosen += s->by_warp[f];
    }
    if (chosen < WARP_FRONTS)
        memset(s->by_warp + first, false, (size_t)(end - first));
}

static gpu_launch launch_since(const scheduler *s, int64_t *mark, bool by_warps)
{
    gpu_launch launch = {*mark, s->count - *mark, by_warps};
    *mark = s->count;
    return launch;
}

static void append_all(scheduler *s, const nz_symbolic *symbolic, nz_factors *factors)
{
    int64_t mark = s->count = 0;
    choose_warp_fronts(s, 0, symbolic->fronts, WARP_TILE);
    append(s, factor_tasks, 0, symbolic->fronts, true);
    factors->factor_launches[0] = launch_since(s, &mark, true);
    append(s, factor_tasks, 0, symbolic->fronts, false);
    factors->factor_launches[1] = launch_since(s, &mark, false);

    gpu_launch *launch = factors->solve_launches;
    for (int32_t stage = 0; stage < symbolic->stages; stage++) {
        int32_t first = symbolic->stage_start[stage], end = symbolic->stage_start[stage + 1];
        choose_warp_fronts(s, first, end, WARP_SOLVE_ROWS);
        append(s, forward_tasks, first, end, true);
        *launch++ = launch_since(s, &mark, true);
        append(s, forward_tasks, first, end, false);
        append(s, backward_tasks, first, end, false);
        *launch++ = launch_since(s, &mark, false);
        append(s, backward_tasks, first, end, true);
        *launch++ = launch_since(s, &mark, true);
    }
}

nz_status nz_cuda_schedule(nz_context *ctx, const nz_symbolic *symbolic, nz_pool *scratch,
                           nz_factors *factors)
{
    gpu_plan *plan = &factors->plan;
    scheduler s = {
        .fronts = plan->fronts,
        .sides = gpu_sides(plan->kind),
        .rank = nz_take(ctx, scratch, plan->front_count, sizeof *s.rank),
        .by_warp = nz_take(ctx, scratch, plan->front_count, sizeof *s.by_warp),
        .next =
            nz_take(ctx, scratch, (int64_t)plan->strip_count + plan->front_count, sizeof *s.next),
    };
    factors->stages = symbolic->stages;
    factors->solve_launches = nz_take(
        ctx, &factors->pool, (int64_t)symbolic->stages * SOLVE_LAUNCHES, sizeof(gpu_launch));
    if (scratch->failed || factors->pool.failed)
        return nz_out_of_memory(ctx);
    for (int32_t f = plan->front_count - 1; f >= 0; f--)
        s.rank[f] = s.fronts[f].parent < 0 ? 0 : block_rank(&s, s.fronts[f].parent, 0) + 1;

    append_all(&s, symbolic, factors); /* only counts */
    factors->task_count = s.count;
    plan->tasks = s.tasks = nz_take(ctx, scratch, s.count, sizeof(gpu_task));
    if (scratch->failed)
        return nz_out_of_memory(ctx);
    append_all(&s, symbolic, factors);
    return NZ_OK;
}
