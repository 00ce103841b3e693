/* How the solver's passes share out the members of a slice. A single system is a slice of one.
 *
 * The threads that work on one member are its squad. That is a layer of the grid, unless the
 * members are so small that several are packed into a warp. */
#pragma once

#include "cuda/device.cuh"

extern "C" {
#include "cuda/passes/passes.h"
}

/* The first argument of a pass's kernel. */
struct roster {
    nz_slice slice;
    int packed_size; /* of each squad, a power of two up to a warp; 0 for layers */
};

struct pass_shape {
    launch_shape launch;
    roster members;
};

/* The exponent of the least power of two that is at least `count`. */
static inline int shift_to_hold(int64_t count)
{
    int shift = 0;
    while ((int64_t)1 << shift < count)
        shift++;
    return shift;
}

static inline pass_shape in_one_layer(launch_shape shape)
{
    return {shape, {{1, NZ_MAX_WIDTH, NULL, 0, NULL}, 0}};
}

/* As shape_for, for the items of each member. Together they fill the card once, since each block
 * has a fixed cost. A squad is a multiple of `together`, a power of two up to a warp. */
static inline pass_shape shape_for_pass(const nz_context *ctx, int64_t items, int together = 1)
{
    enum { THREADS_PER_PROCESSOR = 1024, PACKED_THREADS = 128 };
    enum { MOST_PACKED_ITEMS = 64, ITEMS_PER_PACKED_THREAD = 4 };
    launch_shape shape = shape_for(ctx, items);
    int64_t members = ctx->slice.members;
    if (!members)
        return in_one_layer(shape);
    int64_t share =
        nz_ceil_div((int64_t)session_of(ctx)->processors * THREADS_PER_PROCESSOR, members);
    int64_t threads = NZ_MIN(items, share);
    if (threads < 2 * WARP && items > 0 && items <= MOST_PACKED_ITEMS) {
        int size = together;
        while (size < WARP && (size < threads || size * ITEMS_PER_PACKED_THREAD < items))
            size *= 2;
        return {{nz_ceil_div(members * size, PACKED_THREADS), PACKED_THREADS}, {ctx->slice, size}};
    }
    shape.threads = (int)NZ_MIN(shape.threads, NZ_MAX(threads / WARP, 1) * WARP);
    shape.blocks = NZ_MAX(threads / shape.threads, items > 0);
    return {in_layers(shape, members), {ctx->slice, 0}};
}

template <typename Kernel, typename... Arguments>
static nz_status launch_pass(nz_context *ctx, Kernel kernel, pass_shape shape,
                             Arguments... arguments)
{
    return launch(ctx, kernel, shape.launch, shape.members, arguments...);
}

/* A kernel that is short of registers is compiled apart for packed squads, whose members differ
 * from thread to thread. */
#define SQUAD_INSTANCE(kernel, type, shape) INSTANCE_WITH(kernel, type, (shape).members.packed_size)

struct squad {
    bool packed;
    bool live;          /* its member exists and is not skipped */
    int64_t member;     /* one that exists, even if the squad is not live */
    int64_t rank, size; /* this thread's number in it, and how many there are */
    int check_width;

    __device__ squad(const roster &all, bool is_packed)
        : packed(is_packed), check_width(all.slice.check_width)
    {
        int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
        size = packed ? all.packed_size : (int64_t)gridDim.x * blockDim.x;
        rank = packed ? thread & (size - 1) : thread;
        member = packed ? thread >> (__ffs(all.packed_size) - 1) : grid_layer();
        live = member < all.slice.members && !(all.slice.skip && all.slice.skip[member]);
        member = live ? member : 0;
    }
    __device__ explicit squad(const roster &all) : squad(all, all.packed_size > 0)
    {
    }

    /* Packed squads must reach their warp's shuffles together. */
    __device__ bool may_leave() const
    {
        return !live && !packed;
    }

    /* The member's part of an array that has `each` for every one. NULL stays NULL. */
    template <typename T>
    __device__ T *part(const void *first, int64_t each) const
    {
        return (T *)first + (first ? member * each : 0);
    }
    template <typename T>
    __device__ nz_dense view(nz_dense all) const
    {
        all.data = part<T>(all.data, all.batch_stride);
        return all;
    }
    __device__ double *scales(const double *first, int64_t n) const
    {
        return part<double>(first, 2 * n);
    }
    template <typename T>
    __device__ nz_operand operand(nz_operand a) const
    {
        a.values = part<T>(a.values, a.nnz);
        a.row_scale = scales(a.row_scale, a.csr.rows);
        a.col_scale = scales(a.col_scale, a.csr.rows);
        return a;
    }
    __device__ nz_survey *survey(const nz_survey *first) const
    {
        return (nz_survey *)part<nz_factor_findings>(first, 1);
    }
    __device__ nz_check *check(nz_check *first) const
    {
        return nz_check_of(first, check_width, member);
    }
};

#define FOR_SQUAD_ITEMS(us, i, items) for (int64_t i = (us).rank; i < (items); i += (us).size)
