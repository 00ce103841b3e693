/* Substitution by rows. A system is one column, or a few side by side, of one member of a batch.
 * Threads take whole systems if there are enough, and otherwise share each one's rows. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/backend.h"
#include "cpu/fetch.h"
#include "cpu/triangular/schedule.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WIDE_BYTES = 64, LARGEST_SIDE = 4, SPINS = 20000 };
enum { ENTRIES_AHEAD = 512, CACHED_WORK = 100000 };

/* Runs of these lengths have code of their own. */
#define EACH_SHORT_LENGTH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6)

typedef struct {
    const nz_triangular_job *job;
    const nz_row_schedule *plan;
    int64_t member, column;
    int columns;
    void *work;           /* the unknowns, row by row; X gets them only if all pivots are good */
    int64_t singular_row; /* lowered from any thread; at first the number of rows */
} sweep;

/* The rows order[begin..end), or without `order` that range in the order of elimination. */
typedef struct {
    const int32_t *order;
    int32_t begin, end;
    const int32_t *script; /* of the same rows, or NULL */
} row_range;

/* Solves a range of places in the order of elimination. */
typedef void row_solver(sweep *s, int32_t begin, int32_t end);

/* Solves a leg's late rows in one column, once *solved, a number of rows, has reached `turn`. */
typedef void late_solver(sweep *s, row_range rows, const atomic_int *solved, int32_t turn);

typedef struct {
    row_solver *scalars, *blocks, *many_columns;
    void (*scripted)(sweep *s, row_range rows);
    late_solver *late_rows;
    nz_range_body *deliver;
} typed_kernels;

static void idle(int *spins)
{
    if (*spins < SPINS)
        ++*spins;
    else
        sched_yield();
}

static int32_t await_rows(const atomic_int *solved, int32_t least)
{
    int32_t now = 0;
    for (int spins = 0; (now = atomic_load_explicit(solved, memory_order_acquire)) < least;)
        idle(&spins);
    return now;
}

#define NZ_BODY "cpu/triangular/solve.inc"
#include "core/each_type.h"

static const typed_kernels *kernels_of(const sweep *s)
{
    static const typed_kernels *const by_type[] = NZ_BY_TYPE(&kernels);
    return by_type[s->job->a.type];
}

/* Where the consecutive rows from order[k] on end. In between, an order never turns back. */
static int32_t end_of_piece(const int32_t *order, int32_t k, int32_t end)
{
    int32_t length = 1;
    for (int32_t stride = 1; stride > 0;)
        if (stride < end - k - length + 1 &&
            abs(order[k + length - 1 + stride] - order[k]) == length - 1 + stride)
            length += stride, stride *= 2;
        else
            stride /= 2;
    return k + length;
}

static void solve_range(sweep *s, row_range rows)
{
    const nz_triangular_job *job = s->job;
    const typed_kernels *kernels = kernels_of(s);
    row_solver *solve_rows = job->x.cols != 1                        ? kernels->many_columns
                             : nz_block_size(job->a.rows.blocks) > 1 ? kernels->blocks
                                                                     : kernels->scalars;
    if (rows.script && job->x.cols == 1)
        kernels->scripted(s, rows);
    else if (!rows.order)
        solve_rows(s, rows.begin, rows.end);
    else
        for (int32_t k = rows.begin, next; k < rows.end; k = next) {
            const int32_t place = nz_mirrored(rows.order[k], (int32_t)job->x.rows, job->upper);
            next = end_of_piece(rows.order, k, rows.end);
            solve_rows(s, place, place + next - k);
        }
}

static row_range rows_of_task(const nz_row_schedule *plan, int32_t k)
{
    return (row_range){plan->order, nz_task_begin(plan, k), plan->tasks[k].end,
                       plan->script ? plan->script + plan->tasks[k].script : NULL};
}

/* Asks for what row i reads. Of blocks, each row asks for its share of the values. */
static void fetch_row(const sweep *s, int32_t i)
{
    const nz_triangular_job *job = s->job;
    const nz_rows *a = &job->a.rows;
    const int64_t size = (int64_t)nz_type_size(job->a.type),
                  cells = s->plan->count[i] / a->blocks.cols + 1;
    const int64_t first = nz_edge_cell(a, i, job->upper) - (job->upper ? cells - 1 : 0);
    const int64_t share = s->member * job->a.batch_stride +
                          (first * a->blocks.rows + i % a->blocks.rows * cells) * a->blocks.cols;
    for (int64_t at = 0; at < cells * a->blocks.cols * size; at += NZ_CACHE_LINE)
        nz_fetch(job->a.values, share * size + at);
    for (int64_t at = 0; at < cells; at += NZ_CACHE_LINE / sizeof *a->csr.col)
        nz_fetch(a->csr.col, (first + at) * (int64_t)sizeof *a->csr.col);
    nz_fetch(job->b.data, (s->member * job->b.batch_stride + i * job->b.row_stride +
                           s->column * job->b.col_stride) *
                              size);
}

/* Waits for what task `own` needs. Those before *known are done. Its rows are fetched meanwhile, so
 * that memory is not on the longest path. */
static void await_tasks(const sweep *s, const atomic_bool *finished, int32_t *known, int32_t own)
{
    const nz_row_schedule *plan = s->plan;
    int32_t next = nz_task_begin(plan, own);
    for (int spins = 0; *known < plan->tasks[own].after;)
        if (atomic_load_explicit(&finished[*known], memory_order_acquire))
            ++*known;
        else if (next < plan->tasks[own].end)
            fetch_row(s, plan->order[next++]);
        else
            idle(&spins);
}

/* Spare threads stay in the team, because libgomp restarts them when its size changes. */
static void share_tasks(sweep *s, int threads, atomic_bool *finished)
{
    const nz_row_schedule *plan = s->plan;
    _Alignas(2 * NZ_CACHE_LINE) atomic_int taken = 0;
    memset(finished, 0, plan->task_count * sizeof *finished);
#pragma omp parallel num_threads(threads)
    if (omp_get_thread_num() < plan->threads)
        for (int32_t k, known = 0; (k = atomic_fetch_add(&taken, 1)) < plan->task_count;) {
            await_tasks(s, finished, &known, k);
            solve_range(s, rows_of_task(plan, k));
            atomic_store_explicit(&finished[k], true, memory_order_release);
        }
}

/* A thread has the same legs in every solve, and finds them in its own cache. A static schedule is
 * monotonic as it is; told so, Clang 14 gives every thread every leg. */
static void relay(sweep *s, int threads)
{
    const nz_row_schedule *plan = s->plan;
    struct {
        _Alignas(2 * NZ_CACHE_LINE) atomic_int rows;
    } solved = {0};
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (int32_t k = 0; k < plan->task_count; k += 2) {
        const row_range early = rows_of_task(plan, k), late = rows_of_task(plan, k + 1);
        await_rows(&solved.rows, nz_task_begin(plan, plan->tasks[k].after));
        solve_range(s, early);
        if (s->job->x.cols == 1) {
            kernels_of(s)->late_rows(s, late, &solved.rows, early.begin);
        } else {
            await_rows(&solved.rows, early.begin);
            solve_range(s, late);
        }
        atomic_store_explicit(&solved.rows, late.end, memory_order_release);
    }
}

typedef struct {
    nz_context *ctx;
    const nz_triangular_job *job;
    const nz_row_schedule *plan;
    int width;
    int64_t groups; /* of columns; at least one, which looks at the pivots */
    size_t work_bytes;
    char *work;
    atomic_bool *finished; /* by task */
} systems;

static void solve_system(const systems *all, int64_t index, int thread, bool alone)
{
    const nz_triangular_job *job = all->job;
    int32_t rows = (int32_t)job->x.rows;
    sweep s = {job,
               all->plan,
               index / all->groups,
               index % all->groups * all->width,
               .work = all->work + thread * all->work_bytes,
               .singular_row = rows};
    s.columns = (int)NZ_MIN(all->width, job->x.cols - s.column);
    bool in_x = job->unit && !job->a.conjugate && job->x.cols == 1 && job->x.row_stride == 1;
    if (in_x)
        s.work = (char *)job->x.data + s.member * job->x.batch_stride * nz_type_size(job->x.type);

    const int threads = alone ? 1 : all->ctx->threads;
    const nz_row_schedule *plan = all->plan;
    const bool has_script = plan->script && all->width == 1;
    if (plan->relayed && (threads > 1 || has_script))
        relay(&s, threads);
    else if (plan->tasks && threads > 1)
        share_tasks(&s, threads, all->finished);
    else if (has_script)
        solve_range(&s, (row_range){plan->order, 0, rows, plan->script});
    else
        solve_range(&s, (row_range){.end = rows});
    if (job->singular_row && s.column == 0 && s.member < job->a.batch)
        job->singular_row[s.member] = s.singular_row < rows ? s.singular_row : -1;
    if (s.singular_row == rows && !in_x)
        nz_parallel_for(all->ctx, rows, alone ? 0 : (int64_t)rows * s.columns,
                        kernels_of(&s)->deliver, &s);
}

static nz_status solve(nz_context *ctx, const nz_triangular_job *job, const void *analysis)
{
    size_t size = nz_type_size(job->a.type);
    systems all = {ctx, job, analysis, .width = job->x.cols == 1 ? 1 : (int)(WIDE_BYTES / size)};
    all.groups = NZ_MAX(1, nz_ceil_div(job->x.cols, all.width));
    all.work_bytes = nz_round_up((job->x.rows + 1) * all.width * (int64_t)size, 64);
    int64_t count = all.groups * job->x.batch;
    int64_t threads = nz_threads_for(
        ctx, count * all.width *
                 (job->a.rows.map.cells * nz_block_size(job->a.rows.blocks) + job->x.rows));
    threads = NZ_MIN(NZ_MIN(threads, count), (int64_t)(nz_memory_left(ctx) / 4 / all.work_bytes));
    if (2 * threads <= NZ_MIN(ctx->threads, all.plan->threads) || threads == 0)
        threads = 1;
    all.work = nz_scratch(ctx, threads, all.work_bytes);
    all.finished = nz_scratch(ctx, all.plan->task_count, sizeof *all.finished);
    if (!all.work || !all.finished)
        return nz_out_of_memory(ctx);
    if (threads == 1) {
        for (int64_t index = 0; index < count; index++)
            solve_system(&all, index, 0, false);
        return NZ_OK;
    }
#pragma omp parallel for num_threads((int)threads) schedule(guided)
    for (int64_t index = 0; index < count; index++)
        solve_system(&all, index, omp_get_thread_num(), true);
    return NZ_OK;
}

const nz_triangular_ops nz_cpu_triangular = {.analyze = nz_cpu_schedule_triangle, .solve = solve};
