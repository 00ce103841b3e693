/* Sums, functions, copies and reductions of dense views on the CPU, tile by tile. */
#include "core/functions.h"
#include "core/processor.h"
#include "cpu/backend.h"
#include "cpu/dense/runs.h"
#include "cpu/fetch.h"
#include "matrix/dense.h"

/* As NZ_CLONED, and for AVX-512. Not for loops that store complex products whole: GCC 12 fuses
 * those even though this file is compiled with -ffp-contract=off. */
#if defined(__x86_64__)
#define WIDELY_CLONED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDELY_CLONED
#endif

#define IS_SINGLE _Generic((REAL)0, float : true, default : false)

/* Two complex numbers in double precision. */
typedef double quad __attribute__((vector_size(4 * sizeof(double))));
#define QUAD_AT(parts) ((quad){(parts)[0], (parts)[1], (parts)[2], (parts)[3]})
#define SWAPPED(q) ((quad){(q)[1], (q)[0], (q)[3], (q)[2]})

enum { LANES = 16 };
enum { AHEAD_BYTES = 6144 }; /* reading one array, the processor asks for too few lines by itself */

#define NZ_BODY "cpu/dense/entrywise.inc"
#include "core/each_type.h"

typedef void run_kernel(const void *job, int64_t count, void *z, const void *x, const void *y);

typedef struct {
    const nz_dense *z, *x, *y;
    run_kernel *kernel; /* NULL for a copy */
    const void *job;
    tiling tiles;
} mapping;

static void map_tiles(void *argument, int64_t begin, int64_t end)
{
    const mapping *work = argument;
    run_buffer result, first, second;
    result.source = first.source = second.source = NULL;
    for (int64_t k = begin; k < end; k++) {
        tile t = tile_number(&work->tiles, work->z, k);
        if (t.cols > 1 && k + 1 < end) {
            tile next = tile_number(&work->tiles, work->z, k + 1);
            nz_fetch_tile_ahead(work->x, next);
            nz_fetch_tile_ahead(work->y, next);
            nz_fetch_tile_ahead(work->z, next);
        }
        if (!work->kernel) {
            nz_copy_tile(work->x, work->z, t, &first);
            continue;
        }
        void *z = nz_open_run(work->z, t, false, &result);
        work->kernel(work->job, t.rows * t.cols, z, nz_open_run(work->x, t, true, &first),
                     nz_open_run(work->y, t, true, &second));
        nz_store_run(work->z, t, z);
    }
}

static nz_status run_mapping(const nz_context *ctx, mapping work)
{
    work.tiles = nz_tiles_for_runs(work.z, work.x, work.y);
    nz_parallel_for(ctx, work.tiles.count, nz_scalars_in(*work.z) / 2, map_tiles, &work);
    return NZ_OK;
}

static nz_status add(nz_context *ctx, const nz_add_job *job)
{
    static run_kernel *const kernels[] = NZ_BY_TYPE(add_run);
    run_kernel *kernel = nz_is_copy(job) ? NULL : kernels[job->z.type];
    return run_mapping(ctx, (mapping){&job->z, &job->x, &job->y, kernel, .job = job});
}

static nz_status map(nz_context *ctx, const nz_map_job *job)
{
    static run_kernel *const kernels[] = NZ_BY_TYPE(map_run);
    static run_kernel *const quotients[] = NZ_BY_TYPE(quotient_run);
    run_kernel *kernel = (job->f == NZ_FUNCTION_QUOTIENT ? quotients : kernels)[job->z.type];
    return run_mapping(ctx, (mapping){&job->z, &job->x, &job->y, kernel, .job = job});
}

NZ_CLONED static void convert_run(const void *argument, int64_t count, void *restrict z,
                                  const void *restrict x, const void *y)
{
    (void)y;
    nz_type type = ((const nz_add_job *)argument)->z.type;
    int64_t parts = nz_is_complex(type) ? 2 * count : count;
    if (nz_is_single(type))
        for (int64_t i = 0; i < parts; i++)
            ((float *)z)[i] = (float)((const double *)x)[i];
    else
        for (int64_t i = 0; i < parts; i++)
            ((double *)z)[i] = ((const float *)x)[i];
}

static nz_status convert(nz_context *ctx, const nz_add_job *job)
{
    return run_mapping(ctx, (mapping){&job->z, &job->x, &job->y, convert_run, .job = job});
}

typedef struct {
    const nz_reduce_job *job;
    tiling tiles;
    int64_t share; /* tiles in a part */
    nz_scalar *partial;
} reducing;

/* A search notes the first row of its best tile. */
static void reduce_parts(void *argument, int64_t begin, int64_t end)
{
    static __typeof__(&reduce_run_d) const kernels[] = NZ_BY_TYPE(reduce_run);
    const reducing *work = argument;
    const nz_reduce_job *job = work->job;
    run_buffer first, second;
    first.source = second.source = NULL;
    for (int64_t part = begin; part < end; part++) {
        nz_scalar total = nz_reduce_nothing(job->kind);
        for (int64_t k = part * work->share;
             k < NZ_MIN(work->tiles.count, (part + 1) * work->share); k++) {
            tile t = tile_number(&work->tiles, &job->x, k);
            nz_scalar own =
                kernels[job->x.type](job, t.rows * t.cols, nz_open_run(&job->x, t, true, &first),
                                     nz_open_run(&job->y, t, true, &second));
            own.im = job->kind >= NZ_REDUCE_FIND ? (double)t.row : own.im;
            total = nz_reduce_pair(job->kind, total, own);
        }
        work->partial[part] = total;
    }
}

static nz_status reduce(nz_context *ctx, const nz_reduce_job *job, nz_scalar *partial, int *count)
{
    static __typeof__(&search_d) const searches[] = NZ_BY_TYPE(search);
    const nz_dense *x = &job->x;
    reducing work = {job, nz_tiles_for_runs(x, x, &job->y), .partial = partial};
    work.share = nz_ceil_div(work.tiles.count, NZ_MOST_PARTIALS);
    *count = (int)nz_ceil_div(work.tiles.count, work.share);
    nz_parallel_for(ctx, *count, nz_scalars_in(*x) / 2, reduce_parts, &work);
    if (job->kind < NZ_REDUCE_FIND)
        return NZ_OK;
    for (; *count > 1; --*count)
        partial[0] = nz_reduce_pair(job->kind, partial[0], partial[*count - 1]);
    int64_t first = (int64_t)partial->im;
    *partial = searches[x->type](job, first, NZ_MIN(first + work.tiles.height, x->rows));
    return NZ_OK;
}

const nz_dense_ops nz_cpu_dense_ops = {
    .add = add,
    .convert = convert,
    .map = map,
    .reduce = reduce,
    .multiply = nz_cpu_dense_multiply,
};
