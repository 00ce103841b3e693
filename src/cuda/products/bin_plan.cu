/* Finds rows with the same columns, and sorts the groups of them by length. */
#include "cuda/primitives.cuh"
#include "cuda/products/plan.cuh"

extern "C" {
#include "core/scratch.h"
}

enum { CLASS_SHIFT = 32, CLASS_BITS = 5, COMPARING_LANES = 4 };

/* `repeats` starts as true. */
static __global__ void find_repeats(nz_csr a, bool *repeats)
{
    enum { LONGEST = 4096 }; /* a few lanes would take too long over more */
    FOR_EACH_ITEM (item, (int64_t)a.rows * COMPARING_LANES) {
        int64_t i = item / COMPARING_LANES, begin = a.start[i], length = a.start[i + 1] - begin;
        bool same = i > 0 && length > 0 && length <= LONGEST && begin - a.start[i - 1] == length;
        for (int64_t k = begin + item % COMPARING_LANES; same && k < begin + length;
             k += COMPARING_LANES)
            same = a.col[k] == a.col[k - length];
        if (!same)
            repeats[i] = false;
    }
}

/* A run of repeated rows is cut into groups from its start, or if that is far, by row number. */
DEVICE bool leads_group(const bool *repeats, int64_t i, int group_rows)
{
    enum { FAR = 12 }; /* a multiple of every group's size */
    int back = 0;
    while (group_rows > 1 && back <= FAR && repeats[i - back])
        back++;
    return (back <= FAR ? back : (int)i) % group_rows == 0;
}

/* Class c has the lengths above 2^(c - 1), up to 2^c. */
DEVICE int class_of(const nz_csr &a, int64_t i)
{
    return log2_up(a.start[i + 1] - a.start[i]);
}

struct census {
    unsigned long long groups[LENGTH_CLASSES], cells[LENGTH_CLASSES];
};

/* counts[r - 1] is for groups of up to r rows. */
static __global__ void count_groups(nz_csr a, const bool *repeats, int sizes, census *counts)
{
    const int lane = threadIdx.x % WARP, r = 1 + blockIdx.x % sizes;
    const int64_t stride = (int64_t)gridDim.x / sizes * blockDim.x;
    unsigned long long groups = 0, cells = 0; /* of the class with this lane's number */
    for (int64_t i = (int64_t)blockIdx.x / sizes * blockDim.x + threadIdx.x; i - lane < a.rows;
         i += stride) {
        bool leads = i < a.rows && leads_group(repeats, i, r);
        int own = leads ? class_of(a, i) : 0,
            length = leads ? (int)(a.start[i + 1] - a.start[i]) : 0;
        for (unsigned left = __reduce_or_sync(ALL_LANES, (unsigned)leads << own); left;
             left &= left - 1) {
            int c = __ffs(left) - 1, scale = max(c - 25, 0); /* so that the sum fits */
            int count = __popc(__ballot_sync(ALL_LANES, leads && own == c));
            int total = __reduce_add_sync(ALL_LANES, own == c ? length >> scale : 0);
            if (lane == c)
                groups += count, cells += (unsigned long long)total << scale;
        }
    }
    if (groups) {
        atomicAdd(&counts[r - 1].groups[lane], groups);
        atomicAdd(&counts[r - 1].cells[lane], cells);
    }
}

/* A column of a group costs one load of the dense row, and arithmetic for each of r rows. */
static int cheapest_group_rows(const census *counts, int sizes)
{
    const double load_cost = 3;
    int best = 1;
    double cost[MOST_GROUP_ROWS + 1] = {};
    for (int r = 1; r <= sizes; r++) {
        for (unsigned long long cells : counts[r - 1].cells)
            cost[r] += (double)cells * (load_cost + r);
        best = cost[r] < 0.9 * cost[best] ? r : best;
    }
    return best;
}

/* Rows up to twice as long as the median's class are ordinary, and keep their order. */
static int ordinary_class(const census &count)
{
    unsigned long long groups = 0, seen = 0;
    for (unsigned long long more : count.groups)
        groups += more;
    int median = 0;
    while (2 * (seen += count.groups[median]) < groups)
        median++;
    return NZ_MIN(NZ_MAX(median + 1, 2), LENGTH_CLASSES - 1);
}

static bin_plan bins_of(const census &count, int group_rows, int ordinary)
{
    bin_plan plan = {};
    plan.group_rows = group_rows;
    for (int c = LENGTH_CLASSES - 1; c >= 0; c--) {
        bin &last = plan.bins[plan.count];
        last.groups += (int64_t)count.groups[c];
        last.cells += (int64_t)count.cells[c];
        if (last.groups && !plan.longest)
            plan.longest = (int64_t)1 << c;
        plan.count += last.groups && (c > ordinary || c == 0);
    }
    return plan;
}

nz_status nz_cuda_survey_bins(nz_context *ctx, const nz_rows *rows, bool may_group, bin_survey *out)
{
    const nz_csr &a = rows->csr;
    const int sizes = may_group ? MOST_GROUP_ROWS : 1;
    census counts[MOST_GROUP_ROWS], *found = (census *)nz_scratch(ctx, 1, sizeof counts);
    bool *repeats = (bool *)nz_scratch(ctx, may_group ? a.rows : 0, sizeof *repeats);
    if (!found || !repeats)
        return nz_out_of_memory(ctx);
    if (may_group) {
        RETURN_IF_FAILED(nz_cuda_fill(ctx, repeats, true, a.rows));
        RETURN_IF_FAILED(launch(ctx, find_repeats,
                                shape_for(ctx, (int64_t)a.rows * COMPARING_LANES), a, repeats));
    }
    launch_shape shape = shape_for(ctx, a.rows);
    shape.blocks = sizes * NZ_MIN(shape.blocks, 2 * session_of(ctx)->processors);
    RETURN_IF_FAILED(nz_cuda_fill(ctx, found, 0, sizeof counts));
    RETURN_IF_FAILED(launch(ctx, count_groups, shape, a, repeats, sizes, found));
    RETURN_IF_FAILED(ctx->backend->download(ctx, counts, found, sizeof counts));

    int group_rows = cheapest_group_rows(counts, sizes);
    int ordinary = ordinary_class(counts[group_rows - 1]);
    *out = {bins_of(counts[group_rows - 1], group_rows, ordinary), repeats, ordinary};
    return NZ_OK;
}

/* Long rows sort first, and rows that lead no group last. */
static __global__ void make_keys(nz_csr a, const bool *repeats, int group_rows, int ordinary,
                                 uint64_t *keys)
{
    FOR_EACH_ITEM (i, a.rows) {
        int c = leads_group(repeats, i, group_rows) ? max(class_of(a, i), ordinary) : 0;
        keys[i] = (uint64_t)(LENGTH_CLASSES - 1 - c) << CLASS_SHIFT | (uint64_t)i;
    }
}

static __global__ void list_groups(nz_csr a, const bool *repeats, int group_rows,
                                   const uint64_t *keys, int64_t count, row_group *groups)
{
    FOR_EACH_ITEM (k, count) {
        int32_t i = (int32_t)keys[k], rows = 1;
        while (i + rows < a.rows && !leads_group(repeats, i + rows, group_rows))
            rows++;
        groups[k] = {8 * a.start[i] + rows, i, (int32_t)(a.start[i + 1] - a.start[i])};
    }
}

nz_status nz_cuda_fill_bins(nz_context *ctx, const nz_rows *rows, const bin_survey *survey,
                            nz_pool *pool, bin_plan *plan)
{
    const nz_csr &a = rows->csr;
    *plan = survey->plan;
    if (plan->count == 1 && plan->group_rows == 1)
        return NZ_OK;
    int64_t count = 0;
    for (int k = 0; k < plan->count; k++)
        count += plan->bins[k].groups;
    uint64_t *keys = (uint64_t *)nz_scratch(ctx, a.rows, sizeof *keys);
    row_group *groups = (row_group *)nz_take_on(ctx, pool, NZ_CUDA, count, sizeof *groups);
    if (!keys || !groups)
        return nz_out_of_memory(ctx);
    plan->groups = groups;
    RETURN_IF_FAILED(launch(ctx, make_keys, shape_for(ctx, a.rows), a, survey->repeats,
                            plan->group_rows, survey->ordinary_class, keys));
    RETURN_IF_FAILED(nz_cuda_sort(ctx, keys, a.rows, CLASS_SHIFT, CLASS_SHIFT + CLASS_BITS));
    return launch(ctx, list_groups, shape_for(ctx, count), a, survey->repeats, plan->group_rows,
                  keys, count, groups);
}
