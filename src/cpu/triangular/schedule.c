/* Counts the rows of a triangle, and chooses how they are solved. */
#include "cpu/triangular/schedule.h"

#include "core/parallel.h"
#include "core/scalar.h"

enum { LEAST_SHARED_WORK = 200000 };
static const double least_gain = 1.3;

static void count_rows(void *argument, int64_t begin, int64_t end)
{
    nz_counted_triangle *job = argument;
    int64_t work = 0, missing = INT64_MAX;
    for (int32_t i = (int32_t)begin; i < end; i++) {
        nz_half_row half = nz_find_half_row(job->a, i, job->upper);
        work += NZ_ROW_WORK + (job->count[i] = half.count);
        missing = half.has_pivot ? missing : NZ_MIN(missing, i);
    }
    nz_atomic_min(&job->first_without_pivot, missing);
    __atomic_fetch_add(&job->work, work, __ATOMIC_RELAXED);
}

static void choose_tasks(nz_context *ctx, const nz_counted_triangle *t, nz_pool *pool,
                         nz_row_schedule *plan)
{
    nz_pool of_relay = {0}, of_tiles = {0};
    nz_row_schedule relay = *plan, tiles = *plan;
    const double by_relay = nz_find_relay(ctx, t, &of_relay, &relay);
    const double by_tiles =
        least_gain * by_relay > ctx->threads ? 0 : nz_find_tiles(ctx, t, &of_tiles, &tiles);
    if (NZ_MAX(by_relay, by_tiles) >= least_gain) {
        *plan = by_relay > by_tiles ? relay : tiles;
        nz_pool_absorb(pool, by_relay > by_tiles ? &of_relay : &of_tiles);
    }
    nz_pool_free(&of_relay);
    nz_pool_free(&of_tiles);
}

nz_status nz_cpu_schedule_triangle(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                                   const void **analysis)
{
    const int32_t rows = (int32_t)job->x.rows;
    nz_row_schedule *plan = nz_take(ctx, pool, 1, sizeof *plan + rows * sizeof *plan->count);
    if (!plan)
        return nz_out_of_memory(ctx);
    *plan = (nz_row_schedule){.count = (int32_t *)(plan + 1), .threads = 1};
    nz_counted_triangle t = {&job->a.rows, rows, job->upper, plan->count,
                             .first_without_pivot = rows};
    nz_parallel_for(ctx, rows, 8 * (int64_t)rows, count_rows, &t);
    plan->first_without_pivot = (int32_t)t.first_without_pivot;
    if (ctx->threads > 1 && t.work >= LEAST_SHARED_WORK)
        choose_tasks(ctx, &t, pool, plan);
    nz_write_script(ctx, &t, job->room - (int64_t)nz_pool_bytes(pool, NZ_CPU), pool, plan);
    *analysis = plan;
    return NZ_OK;
}
