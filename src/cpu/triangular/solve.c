/* Substitution by rows. A system is one column, or a few side by side, of one member of a batch.
 * Threads take whole systems if there are enough, and otherwise share each one's tasks. */
#include "core/parallel.h"
#include "core/scalar.h"
#include "core/scratch.h"
#include "cpu/backend.h"
#include "cpu/triangular/schedule.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

enum { WIDE_BYTES = 64, AHEAD = 12, SPINS = 2000 };

typedef struct {
    const nz_triangular_job *job;
    const nz_row_schedule *plan;
    int64_t member, column;
    int columns;
    void *work;           /* the unknowns, row by row; X gets them only if all pivots are good */
    int64_t singular_row; /* lowered from any thread; at first the number of rows */
} sweep;

/* Solves the rows order[begin..end), or without `order` that range in the order of elimination. */
typedef void row_solver(sweep *s, const int32_t *order, int32_t begin, int32_t end);

typedef struct {
    row_solver *one_column, *many_columns;
    nz_range_body *deliver;
} typed_kernels;

#define NZ_BODY "cpu/triangular/solve.inc"
#include "core/each_type.h"

static void await(const atomic_int *counter, int least)
{
    for (int spins = 0; atomic_load_explicit(counter, memory_order_acquire) < least; spins++)
        if (spins >= SPINS)
            sched_yield();
}

/* No task starts before all of the stage before it have finished, so one counter is enough. */
static void share_tasks(sweep *s, row_solver *solve_rows, int threads)
{
    const nz_row_schedule *plan = s->plan;
    _Alignas(128) atomic_int taken = 0;
    _Alignas(128) atomic_int finished = 0;
#pragma omp parallel num_threads(threads)
    for (int k; (k = atomic_fetch_add(&taken, 1)) < plan->task_count;) {
        await(&finished, plan->tasks[k].after);
        solve_rows(s, plan->order, k ? plan->tasks[k - 1].end : 0, plan->tasks[k].end);
        atomic_fetch_add_explicit(&finished, 1, memory_order_release);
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
} systems;

static void solve_system(const systems *all, int64_t index, int thread, bool alone)
{
    static const typed_kernels *const by_type[] = NZ_BY_TYPE(&kernels);
    const nz_triangular_job *job = all->job;
    const typed_kernels *kernels = by_type[job->a.type];
    int32_t rows = job->a.rows.csr.rows;
    sweep s = {job,
               all->plan,
               index / all->groups,
               index % all->groups * all->width,
               .work = all->work + thread * all->work_bytes,
               .singular_row = rows};
    s.columns = (int)NZ_MIN(all->width, job->x.cols - s.column);
    row_solver *solve_rows = all->width == 1 ? kernels->one_column : kernels->many_columns;
    bool in_x = job->unit && !job->a.conjugate && job->x.cols == 1 && job->x.row_stride == 1;
    if (in_x)
        s.work = (char *)job->x.data + s.member * job->x.batch_stride * nz_type_size(job->x.type);

    int threads = alone ? 1 : NZ_MIN(all->ctx->threads, all->plan->threads);
    if (threads > 1)
        share_tasks(&s, solve_rows, threads);
    else
        solve_rows(&s, NULL, 0, rows);
    if (job->singular_row && s.column == 0 && s.member < job->a.batch)
        job->singular_row[s.member] = s.singular_row < rows ? s.singular_row : -1;
    if (s.singular_row == rows && !in_x)
        nz_parallel_for(all->ctx, rows, alone ? 0 : (int64_t)rows * s.columns, kernels->deliver,
                        &s);
}

static nz_status solve(nz_context *ctx, const nz_triangular_job *job, const void *analysis)
{
    size_t size = nz_type_size(job->a.type);
    systems all = {ctx, job, analysis, .width = job->x.cols == 1 ? 1 : (int)(WIDE_BYTES / size)};
    all.groups = NZ_MAX(1, nz_ceil_div(job->x.cols, all.width));
    all.work_bytes = nz_round_up((job->x.rows + 1) * all.width * (int64_t)size, 64);
    int64_t count = all.groups * job->x.batch;
    int64_t threads =
        nz_threads_for(ctx, count * all.width * (job->a.rows.map.cells + job->x.rows));
    threads = NZ_MIN(NZ_MIN(threads, count), (int64_t)(nz_memory_left(ctx) / 4 / all.work_bytes));
    if (2 * threads <= NZ_MIN(ctx->threads, all.plan->threads) || threads == 0)
        threads = 1;
    if (!(all.work = nz_scratch(ctx, threads, all.work_bytes)))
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

const nz_triangular_ops nz_cpu_triangular = {nz_cpu_schedule_triangle, solve};
