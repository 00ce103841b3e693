/* The dense product on the CPU. A task sums one tile of C over one slice of the inner dimension,
 * which is cut only where there are too few tiles for many threads. The cuts follow from the shapes
 * alone, and so do the bits of the result. */
#include "core/scratch.h"
#include "cpu/dense/tiles.h"
#include "cpu/isa.h"

#include <omp.h>
#include <stdalign.h>
#include <string.h>

/* As in Goto and van de Geijn's: a strip by GROUP columns stays in registers, DEPTH rows of those
 * columns in the first cache, and a tile's strips and sums in the second. */
enum {
    STRIP_BYTES = 128,
    GROUP = 6,
    DEPTH = 256,
    HEIGHT_BYTES = 8 * STRIP_BYTES,
    WIDTH = 40 * GROUP
};
enum {
    THIN = 3,
    STREAMS = 8,
    TINY = 512,
    THIN_HEIGHT_BYTES = 8192,
    ENOUGH_TASKS = 32,
    SHORTEST_SLICE = 4096
};

typedef void strip_kernel(const void *strip, const void *right, int64_t depth, void *sum);

typedef struct {
    const nz_gemm_job *job;
    strip_kernel *kernel; /* NULL for a thin product */
    bool by_columns;      /* a thin product adds up columns of A, rather than taking dot products */
    tiling tiles;
    int64_t slices, slice;
    size_t sum_bytes, left_bytes;
    char *sums; /* for each task if there are slices, and else for each thread */
    char *lefts;
} product;

#define SIGNED(x, sign) ((void)(sign), MAKE(RE(x), (sign)*IM(x)))
#define EACH_IN_BLOCK(j, v, vectors)                                                               \
    _Pragma("GCC unroll 8") for (int j = 0; j < GROUP; j++)                                        \
        _Pragma("GCC unroll 2") for (int v = 0; v < (vectors); v++)

#define NZ_BODY "cpu/dense/multiply.inc"
#include "core/each_type.h"

static strip_kernel *choose_kernel(bool single)
{
#if defined(__x86_64__)
    if (nz_widest_isa() == NZ_ISA_AVX512)
        return single ? avx512_kernel_s : avx512_kernel_d;
    if (nz_widest_isa() == NZ_ISA_AVX2)
        return single ? avx2_kernel_s : avx2_kernel_d;
#endif
    return single ? baseline_kernel_s : baseline_kernel_d;
}

static product plan(const nz_gemm_job *job)
{
    const nz_dense *c = &job->c;
    int64_t size = (int64_t)nz_type_size(c->type), depth = job->a.cols;
    product work = {.job = job, .by_columns = job->a.row_stride == 1 && c->rows > 1};
    if (c->cols <= THIN || c->rows * c->cols <= TINY / depth) {
        int64_t height = work.by_columns ? THIN_HEIGHT_BYTES / size : 64;
        work.tiles = tiles_of(c, NZ_MIN(c->rows, height), c->cols);
    } else {
        work.kernel = choose_kernel(nz_is_single(c->type));
        work.tiles = tiles_of(c, HEIGHT_BYTES / size, NZ_MIN(WIDTH, nz_round_up(c->cols, GROUP)));
        work.left_bytes = (size_t)HEIGHT_BYTES * DEPTH;
    }
    work.sum_bytes =
        (size_t)nz_round_up(work.tiles.height * work.tiles.width * size, NZ_CACHE_LINE);
    work.slices = NZ_MAX(1, NZ_MIN(ENOUGH_TASKS / work.tiles.count, depth / SHORTEST_SLICE));
    work.slice = nz_ceil_div(depth, work.slices);
    return work;
}

static void run_task(const product *work, int64_t task, int thread)
{
    static void (*const bodies[])(const product *, int64_t, void *, void *) = NZ_BY_TYPE(run_task);
    bodies[work->job->c.type](work, task, work->lefts + thread * work->left_bytes,
                              work->sums + (work->slices > 1 ? task : thread) * work->sum_bytes);
}

nz_status nz_cpu_dense_multiply(nz_context *ctx, const nz_gemm_job *job)
{
    static nz_range_body *const joins[] = NZ_BY_TYPE(join_slices);
    product work = plan(job);
    int64_t tasks = work.tiles.count * work.slices;
    double effort = (double)job->a.rows * job->a.cols * job->c.batch * (3 + job->c.cols) / 16;
    int threads = tasks > 1 ? nz_threads_for(ctx, (int64_t)fmin(effort, 1e18)) : 1;
    work.sums = nz_scratch(ctx, work.slices > 1 ? tasks : threads, work.sum_bytes);
    work.lefts = nz_scratch(ctx, threads, work.left_bytes);
    if (!work.sums || !work.lefts)
        return nz_out_of_memory(ctx);
    if (threads == 1) {
        for (int64_t task = 0; task < tasks; task++)
            run_task(&work, task, 0);
    } else {
#pragma omp parallel for num_threads(threads) schedule(guided)
        for (int64_t task = 0; task < tasks; task++)
            run_task(&work, task, omp_get_thread_num());
    }
    if (work.slices > 1)
        nz_parallel_for(ctx, work.tiles.count, tasks * (int64_t)work.sum_bytes / 16,
                        joins[job->c.type], &work);
    return NZ_OK;
}
