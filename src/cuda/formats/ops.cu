/* The table of matrix/format_ops.h on the GPU. */
#include "cuda/formats/cells.cuh"
#include "cuda/team.cuh"

template <typename Job, void step(const Job *, int64_t)>
static __global__ void run_items(const __grid_constant__ Job job, int64_t count)
{
    FOR_EACH_ITEM (k, count)
        step(&job, k);
}

template <typename Job, void step(const Job *, int32_t, int64_t)>
static __global__ void run_cells(const __grid_constant__ Job job, int64_t count)
{
    for_each_cell(job.over.start, job.over.rows, count,
                  [&](int32_t i, int64_t p) { step(&job, i, p); });
}

static nz_status run(nz_context *ctx, int number, int64_t count, const void *job)
{
#define LAUNCH(kernel, shape, step, Job)                                                           \
    if (number == step##_number)                                                                   \
        return launch(ctx, kernel<Job, step>, shape(ctx, count), *(const Job *)job, count);
#define ITEMS(step, Job) LAUNCH(run_items, shape_for, step, Job)
#define CELLS(step, Job) LAUNCH(run_cells, shape_for_cells, step, Job)
    NZ_ITEM_STEPS(ITEMS)
    NZ_CELL_STEPS(CELLS)
    return NZ_OK;
}

enum { INSPECTORS = 256 };

DEVICE void add_from_block(int64_t *sum, int64_t own)
{
    const uint64_t total = team_scan<INSPECTORS, uint64_t>(own).total;
    if (total && threadIdx.x == 0)
        atomic_add(sum, (int64_t)total);
}

/* Neighbours are compared whatever their rows, and those at a row's start are taken back, so no
 * entry's row is needed. Every thread has several loads in flight. */
template <typename Index>
static __global__ void inspect_entries(nz_entries in, int32_t *__restrict__ out,
                                       nz_entry_findings *found)
{
    enum { LOADS = 4 };
    const Index *__restrict__ col = (const Index *)in.col, *__restrict__ row =
                                                               (const Index *)in.row;
    const int64_t threads = (int64_t)gridDim.x * blockDim.x;
    int64_t descents = 0, fault = 0;
    uint64_t skew = 0;
    for (int64_t first = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; first < in.count;
         first += LOADS * threads) {
        Index j[LOADS], before[LOADS], i[LOADS], above[LOADS];
#pragma unroll
        for (int n = 0; n < LOADS; n++) {
            int64_t k = NZ_MIN(first + n * threads, in.count - 1), last = k - (k > 0);
            j[n] = col[k], before[n] = col[last];
            i[n] = in.start ? 0 : row[k], above[n] = in.start ? 0 : row[last];
        }
#pragma unroll
        for (int n = 0; n < LOADS; n++) {
            int64_t k = first + n * threads;
            if (k >= in.count)
                break;
            if ((uint64_t)j[n] - in.base >= (uint64_t)in.cols ||
                (!in.start && (uint64_t)i[n] - in.base >= (uint64_t)in.rows))
                fault = NZ_MAX(fault, in.count - k);
            descents += k > 0 && (i[n] < above[n] || (i[n] == above[n] && j[n] <= before[n]));
            skew += (uint64_t)j[n] - (in.start ? in.base : i[n]);
            if (out)
                out[k] = (int32_t)((uint32_t)j[n] - in.base);
        }
    }
    FOR_EACH_ITEM (i, in.start ? in.rows : 0) {
        int64_t k = in.start[i];
        descents -= k > 0 && k < in.start[i + 1] && col[k] <= col[k - 1];
        skew -= (uint64_t)i * (in.start[i + 1] - k);
    }
    if (fault)
        nz_raise_shared(&found->entry_fault, fault);
    add_from_block(&found->descents, descents);
    add_from_block(&found->skew, (int64_t)skew);
}

static nz_status inspect(nz_context *ctx, const nz_entries *in, int32_t *col,
                         nz_entry_findings *found)
{
    launch_shape shape = shape_for(ctx, in->count ? NZ_MAX(in->count, in->rows) : 0);
    return launch(ctx, in->wide ? inspect_entries<int64_t> : inspect_entries<int32_t>,
                  {shape.blocks, INSPECTORS}, *in, col, found);
}

extern "C" const nz_format_ops nz_cuda_format_ops = {
    .run = run,
    .prefix_sums = nz_cuda_prefix_sums,
    .inspect = inspect,
    .compress = nz_cuda_compress,
    .transpose = nz_cuda_transpose,
    .transpose_values = nz_cuda_transpose_values,
    .cover = NULL,
};
