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
    SUBTREES = 6000,     /* enough tasks for all of a card's warps, */
    SUBTREE_FRONTS = 24, /* unless they would be longer than this */
    WARP_FRONTS = 1024,  /* fewer do not repay a launch of their own */
    BAND = 12,           /* columns of tiles that are updated together, to share the L2 cache */
};

typedef struct {
    const gpu_front *fronts;
    int sides;
    int64_t members;
    int32_t *rank; /* of a front's update; its block columns rank just above, the first highest */
    bool *by_warp;
    int32_t *solved_with; /* the fronts in a front's task of the solve; 0 if it is in another's */
    int32_t ranks;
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

/* A diagonal tile is started as soon as its own row allows, ahead of the tiles that need it. */
static void factor_tasks(scheduler *s, int32_t f)
{
    const gpu_front *front = &s->fronts[f];
    if (gpu_is_whole(front->pivots, front->border)) {
        emit(s, block_rank(s, f, 0), (gpu_task){f, WHOLE_FRONT, 0, 0});
        return;
    }
    emit(s, block_rank(s, f, -1), (gpu_task){f, 0, 0, 0});
    for (int32_t col = 0; col < front->blocks; col++) {
        for (int32_t row = col + 1; row < front->strips; row++) {
            emit_tile(s, block_rank(s, f, col), f, row, col);
            if (row == col + 1 && row < front->blocks)
                emit(s, block_rank(s, f, col), (gpu_task){f, row, row, 0});
        }
    }
    for (int32_t band = front->blocks; band < front->strips; band += BAND)
        for (int32_t row = band; row < front->strips; row++)
            for (int32_t col = band; col < band + BAND && col <= row; col++)
                emit_tile(s, s->rank[f], f, row, col);
}

static bool is_small(const gpu_front *front, int32_t rows)
{
    return front->pivots + front->border <= rows && front->pivots <= rows / 2;
}

static void sweep_tasks(scheduler *s, int32_t f, int side)
{
    const gpu_front *front = &s->fronts[f];
    if (!is_small(front, SMALL_SOLVE_ROWS)) {
        for (int32_t row = 0; row < (side ? front->blocks : front->strips); row++)
            emit(s, block_rank(s, f, NZ_MIN(row, front->blocks)), (gpu_task){f, row, 0, side});
    } else if (s->solved_with[f] > 0) {
        bool waits = side == 1 || s->solved_with[f] == 1; /* a subtree does not, and goes first */
        emit(s, waits ? block_rank(s, f, 0) : s->ranks - 1,
             (gpu_task){f, WHOLE_FRONT, s->solved_with[f], side});
    }
}

static void forward_tasks(scheduler *s, int32_t f)
{
    sweep_tasks(s, f, 0);
}

static void backward_tasks(scheduler *s, int32_t f)
{
    sweep_tasks(s, f, 1);
}

/* Appends the tasks of the fronts in [first, end) that go to warps, or of the others, by a counting
 * sort on their ranks: from the leaves to the root unless `source` is the backward sweep. */
static void append(scheduler *s, task_source *source, int32_t first, int32_t end, bool by_warp)
{
    int32_t ranks = 0;
    for (int32_t f = first; f < end; f++)
        ranks = NZ_MAX(ranks, block_rank(s, f, -1) + 1);
    s->ranks = ranks;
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

static bool warp_factors(const gpu_front *front)
{
    return front->pivots + front->border <= WARP_TILE;
}

static bool warp_solves(const gpu_front *front)
{
    return is_small(front, WARP_SOLVE_ROWS);
}

/* Gives to warps the subtrees in which every front `fits`, and returns how many fronts they have
 * in the whole batch. */
static int64_t choose_warp_fronts(scheduler *s, int32_t first, int32_t end,
                                  bool (*fits)(const gpu_front *))
{
    int64_t chosen = 0;
    memset(s->by_warp + first, true, (size_t)(end - first));
    for (int32_t f = first; f < end; f++) {
        s->by_warp[f] &= fits(&s->fronts[f]);
        if (s->fronts[f].parent >= 0 && s->fronts[f].parent < end)
            s->by_warp[s->fronts[f].parent] &= s->by_warp[f];
        chosen += s->by_warp[f] * s->members;
    }
    if (chosen < WARP_FRONTS)
        memset(s->by_warp + first, false, (size_t)(end - first));
    return chosen;
}

/* Makes one task of each of the warps' subtrees that has at most `most` fronts. */
static void group_subtrees(scheduler *s, int32_t first, int32_t end, int32_t most)
{
    int32_t *count = s->solved_with;
    for (int32_t f = first; f < end; f++)
        count[f] = 1;
    for (int32_t f = first; f < end; f++)
        if (s->fronts[f].parent >= 0)
            count[s->fronts[f].parent] += count[f];
    for (int32_t f = end - 1; f >= first; f -= count[f]) {
        if (!s->by_warp[f] || count[f] > most)
            count[f] = 1;
        memset(count + f + 1 - count[f], 0, (size_t)(count[f] - 1) * sizeof *count);
    }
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
    gpu_launch *launch = factors->factor_launches;
    for (int32_t phase = 0; phase < factors->phases; phase++) {
        int32_t first = factors->phase_start[phase], end = factors->phase_start[phase + 1];
        (void)choose_warp_fronts(s, first, end, warp_factors);
        append(s, factor_tasks, first, end, true);
        *launch++ = launch_since(s, &mark, true);
        append(s, factor_tasks, first, end, false);
        *launch++ = launch_since(s, &mark, false);
    }

    launch = factors->solve_launches;
    for (int32_t stage = 0; stage < symbolic->stages; stage++) {
        int32_t first = symbolic->stage_start[stage], end = symbolic->stage_start[stage + 1];
        int64_t chosen = choose_warp_fronts(s, first, end, warp_solves);
        group_subtrees(s, first, end, (int32_t)NZ_MIN(chosen / SUBTREES, SUBTREE_FRONTS));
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
        .sides = nz_sides(plan->kind),
        .members = plan->members,
        .rank = nz_take(ctx, scratch, plan->front_count, sizeof *s.rank),
        .by_warp = nz_take(ctx, scratch, plan->front_count, sizeof *s.by_warp),
        .solved_with = nz_take(ctx, scratch, plan->front_count, sizeof *s.solved_with),
        .next = nz_take(ctx, scratch, (int64_t)plan->strip_count + 2 * (int64_t)plan->front_count,
                        sizeof *s.next),
    };
    factors->stages = symbolic->stages;
    factors->solve_launches = nz_take(
        ctx, &factors->pool, (int64_t)symbolic->stages * SOLVE_LAUNCHES, sizeof(gpu_launch));
    if (scratch->failed || factors->pool.failed)
        return nz_out_of_memory(ctx);
    for (int32_t f = plan->front_count - 1; f >= 0; f--)
        s.rank[f] = s.fronts[f].parent < 0 ? 0 : block_rank(&s, s.fronts[f].parent, -1) + 1;

    append_all(&s, symbolic, factors); /* only counts */
    factors->task_count = s.count;
    plan->tasks = s.tasks = nz_take(ctx, scratch, s.count, sizeof(gpu_task));
    if (scratch->failed)
        return nz_out_of_memory(ctx);
    append_all(&s, symbolic, factors);
    return NZ_OK;
}
