/* Runs a selected inversion on a team of threads, which take the descent's tasks in order. */
#include "cpu/results/inverse.h"

#include "core/processor.h"
#include "cpu/engine/float_mode.h"
#include "cpu/engine/team.h"
#include "cpu/results/results.h"

#include <omp.h>
#include <stdalign.h>

/* Predicted seconds of one thread's work between two reports of progress. */
#define REPORT_INTERVAL 1e-3

typedef struct {
    nz_context *ctx;
    const nz_factors *plan;
    const nz_inverse_plan *inverse;
    const nz_square_kernels *kernels;
    void *values;
    atomic_bool stop;
    alignas(NZ_CACHE_LINE) atomic_int next_task;
} team;

typedef struct {
    team *team;
    int thread, threads;
    char *areas[3];
    uint64_t callers_mode;
    double seconds, reported;
} member;

/* The calling thread's share stands for the team's. */
static void note_work(member *me, const nz_front *front, int32_t shares)
{
    team *t = me->team;
    if (me->thread != 0 || !t->ctx->progress)
        return;
    me->seconds += nz_front_seconds(t->plan, front) / shares;
    if (me->seconds < me->reported + REPORT_INTERVAL)
        return;
    me->reported = me->seconds;
    nz_swap_float_mode(me->callers_mode);
    double done = NZ_MIN(me->seconds * me->threads / t->inverse->seconds, 1);
    if (nz_progress(t->ctx, "inversion", done) != NZ_OK)
        t->stop = true;
    me->callers_mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE);
}

static void *find_square(const member *me, int32_t f)
{
    const nz_factors *plan = me->team->plan;
    const nz_square_place *place = &me->team->inverse->places[f];
    return me->areas[place->area] + place->offset * plan->lanes * nz_type_size(plan->type);
}

static nz_square_job job_for(const member *me, int32_t f)
{
    const team *t = me->team;
    const nz_front *front = &t->plan->fronts[f];
    nz_square_job job = {t->plan, front, .square = find_square(me, f), .values = t->values,
                         .step_word = t->inverse->step_word + front->first};
    if (front->parent >= 0) {
        job.parent = &t->plan->fronts[front->parent];
        job.parent_square = find_square(me, front->parent);
        if (job.parent->bundle)
            job.words_in_parent = job.parent->bundle->program + t->inverse->places[f].word;
    }
    return job;
}

static atomic_int *counter_of(const team *t, const nz_node *node, int32_t counter)
{
    return t->inverse->counters + node->counters + counter;
}

/* Returns false if the team has been stopped instead. */
static bool await(team *t, const nz_node *node, nz_milestone needed)
{
    nz_await(&(nz_relay){counter_of(t, node, 0), &t->stop}, needed.counter, needed.least);
    return !t->stop;
}

/* Until the parent's square may be read, and the node's own may be written. */
static bool await_turn(team *t, const nz_node *node)
{
    const nz_node *nodes = t->inverse->descent.nodes;
    if (node->parent < 0)
        return true;
    const nz_node *parent = &nodes[node->parent];
    if (node->size > 0 && parent->parent >= 0)
        await(t, &nodes[parent->parent],
              (nz_milestone){NZ_READERS_DONE, nodes[parent->parent].readers});
    return await(t, parent, (nz_milestone){NZ_TASKS_DONE, parent->tasks});
}

static void note_gathered(const team *t, const nz_node *node)
{
    if (node->parent >= 0)
        ++*counter_of(t, &t->inverse->descent.nodes[node->parent], NZ_READERS_DONE);
}

static void gather_tile(const team *t, const nz_square_job *job, const nz_tiling *tiling,
                        int32_t row, int32_t col)
{
    t->kernels->gather(job, nz_tile_rows(tiling, row), nz_tile_rows(tiling, col));
    if (row != col)
        t->kernels->gather(job, nz_tile_rows(tiling, col), nz_tile_rows(tiling, row));
}

/* `shared` is the front's node if other threads work on it too, and else NULL. */
static void make_tile(team *t, const nz_square_job *job, const nz_tiling *tiling, int32_t row,
                      int32_t col, const nz_node *shared)
{
    nz_span rows = nz_tile_rows(tiling, row), columns = nz_tile_rows(tiling, col);
    int32_t last = tiling->tiles - 1;
    if (col == last)
        t->kernels->subtract(job, rows, columns, (nz_span){0, 0}, true);
    for (int32_t j = last; j > col; j--) {
        if (shared && !await(t, shared, nz_tile_milestone(shared, 1, row, j, 0)))
            return;
        t->kernels->subtract(job, rows, columns, nz_tile_rows(tiling, j), j == last);
    }
    t->kernels->finish(job, rows, columns);
    if (shared)
        atomic_store_explicit(counter_of(t, shared, NZ_ROWS_DONE + row), shared->blocks - col,
                              memory_order_release);
    if (row == col)
        t->kernels->deliver(job, columns);
}

static void run_tile(member *me, const nz_node *node, int32_t f, nz_descent_task task)
{
    team *t = me->team;
    nz_square_job job = job_for(me, f);
    nz_tiling tiling = nz_tile_square(t->plan, job.front);
    if (task.col < node->blocks) {
        make_tile(t, &job, &tiling, task.row, task.col, node);
        note_work(me, job.front, node->tasks - node->gathers);
    } else if (await_turn(t, node)) {
        gather_tile(t, &job, &tiling, task.row, task.col);
        ++*counter_of(t, node, NZ_GATHERS_DONE);
        note_gathered(t, node);
    }
}

/* `node` is told when the front has gathered, unless it is NULL. */
static void run_front(member *me, int32_t f, const nz_node *node)
{
    team *t = me->team;
    nz_square_job job = job_for(me, f);
    bool dense = !job.front->bundle;
    nz_tiling tiling = dense ? nz_tile_square(t->plan, job.front) : (nz_tiling){0};
    if (!dense && job.parent)
        t->kernels->gather_bundle(&job);
    for (int32_t row = tiling.pivot_tiles; row < tiling.tiles; row++)
        for (int32_t col = tiling.pivot_tiles; col <= row; col++)
            gather_tile(t, &job, &tiling, row, col);
    if (node)
        note_gathered(t, node);
    if (!dense) {
        t->kernels->invert_bundle(&job);
        note_work(me, job.front, 1);
    }
    for (int32_t col = tiling.pivot_tiles - 1; col >= 0 && !t->stop; col--) {
        for (int32_t row = tiling.tiles - 1; row >= col; row--)
            make_tile(t, &job, &tiling, row, col, NULL);
        note_work(me, job.front, tiling.pivot_tiles);
    }
}

static void serve(team *t, int thread, int threads)
{
    const nz_inverse_plan *inverse = t->inverse;
    const int64_t *stack = inverse->stack_vectors;
    size_t vector = t->plan->lanes * nz_type_size(t->plan->type);
    char *own = inverse->stacks + thread * (stack[0] + stack[1]) * vector;
    member me = {t,
                 thread,
                 threads,
                 {own, own + stack[0] * vector, inverse->arena},
                 .callers_mode = nz_swap_float_mode(NZ_ENGINE_FLOAT_MODE)};
    for (int32_t i; !t->stop && (i = t->next_task++) < inverse->descent.task_count;) {
        nz_descent_task task = inverse->descent.tasks[i];
        const nz_node *node = &inverse->descent.nodes[task.node];
        nz_span fronts = inverse->fronts[task.node];
        if (node->tiles)
            run_tile(&me, node, fronts.begin, task);
        else if (await_turn(t, node))
            for (int32_t f = fronts.end - 1; f >= fronts.begin && !t->stop; f--)
                run_front(&me, f, f == fronts.end - 1 ? node : NULL);
        ++*counter_of(t, node, NZ_TASKS_DONE);
    }
    nz_swap_float_mode(me.callers_mode);
}

nz_status nz_cpu_invert(nz_context *ctx, const nz_factors *plan, void *inverse, void *values)
{
    team t = {ctx, plan, inverse, NZ_FOR_ISA(plan->isa, squares)[plan->type], .values = values};
    int threads = NZ_MIN(ctx->threads, t.inverse->threads);
    for (int32_t k = 0; k < t.inverse->descent.counter_count; k++)
        atomic_init(&t.inverse->counters[k], 0);
    if (threads == 1) {
        serve(&t, 0, 1);
    } else {
#pragma omp parallel num_threads(ctx->threads)
        if (omp_get_thread_num() < threads)
            serve(&t, omp_get_thread_num(), NZ_MIN(threads, omp_get_num_threads()));
    }
    return t.stop ? NZ_ERR_CANCELLED : NZ_OK;
}
