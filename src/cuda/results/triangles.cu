/* The factors as true triangles: their arrangement, their entries, and sweeps with one of them. A
 * block takes one diagonal tile, with the columns below it. */
#include "cuda/results/arrange.cuh"

extern "C" {
#include "cuda/results/plans.h"
}

struct triangles_job {
    gpu_plan plan;
    nz_arrangement places;
    gpu_arrangement tiles;
};

struct own_tile {
    gpu_front front;
    gpu_strip strip;
    int index, position;
    int64_t offset;

    template <typename T>
    __device__ square<T> in(void *matrices) const
    {
        return {(T *)matrices + offset, strip.rows};
    }
};

DEVICE own_tile find_own_tile(const triangles_job &job)
{
    gpu_pivot_tile listed = job.tiles.tiles[blockIdx.x];
    gpu_front front = job.plan.fronts[listed.front];
    gpu_strip strip = job.plan.strips[front.first_strip + listed.strip];
    return {front, strip, listed.strip, front.first_pivot + strip.first_slot, listed.offset};
}

DEVICE bool is_turned(const triangles_job &job)
{
    return job.tiles.turned && job.tiles.turned[blockIdx.x];
}

template <typename T>
DEVICE void arrange_side(const triangles_job &job, arranging<T> &m, const own_tile &own, int side)
{
    const gpu_plan &plan = job.plan;
    const T *g = strip_column<T>(plan, side, own.strip, own.strip.first_slot),
            *pivots = pivots_of<T>(plan) + own.position;
    int i = threadIdx.x, k = own.strip.rows;
    square<T> triangle = own.in<T>(job.tiles.triangle[side]);
    for (int c = 0; c < k && i < k; c++)
        m.s(i, c) = g[c * own.strip.ld + i];
    m.d[i] = i < k ? pivots[i] : T{};
    m.d_below[i] = T{};
    bool turned = !invert_by_columns(m, triangle) && job.tiles.turned;
    if (turned) {
        turning<T> t = {triangle, own.in<T>(job.tiles.turn), own.in<T>(job.tiles.unturn), pivots,
                        nz_is_hermitian(plan.kind)};
        for (int c = 0; c < k && i < k; c++) {
            t.turn(i, c) = triangle(i, c);
            t.unturn(i, c) = g[c * own.strip.ld + i];
            triangle(i, c) = make<T>(i == c);
        }
        __syncthreads();
        turn_tile(m, t);
    }
    if (i == 0 && job.tiles.turned)
        job.tiles.turned[blockIdx.x] = turned;
}

template <typename T>
static __global__ void __launch_bounds__(TILE)
    arrange_tiles(const __grid_constant__ triangles_job job)
{
    arranging<T> &m = *(arranging<T> *)dynamic_shared_memory();
    own_tile own = find_own_tile(job);
    int i = threadIdx.x;
    for (int side = 0; side < 2; side++) {
        if (side == stored_side(job.plan, side))
            arrange_side(job, m, own, side);
        if (i < own.strip.rows)
            job.places.place[side][own.position + m.origin[i]] = own.position + i;
    }
    if (i < own.strip.rows) {
        ((T *)job.places.d)[own.position + i] = m.d[i];
        ((T *)job.places.d_below)[own.position + i] = m.d_below[i];
    }
}

template <typename T>
static __global__ void keep_places(gpu_plan plan, nz_arrangement places)
{
    FOR_EACH_ITEM (p, plan.n) {
        places.place[0][p] = places.place[1][p] = (int32_t)p;
        ((T *)places.d)[p] = pivots_of<T>(plan)[p];
    }
}

/* Each entry goes where the factor stores it, and the places in between keep row -1. */
template <typename T>
static __global__ void list_columns(const __grid_constant__ triangles_job job, int side,
                                    nz_triplets out)
{
    const gpu_plan &plan = job.plan;
    own_tile own = find_own_tile(job);
    bool turned = is_turned(job);
    int k = own.strip.rows;
    for (int s = own.index; s < own.front.strips; s++) {
        gpu_strip strip = plan.strips[own.front.first_strip + s];
        const T *l = strip_column<T>(plan, side, strip, own.strip.first_slot);
        FOR_EACH_PLACE (r, strip.rows, c, k) {
            T value = s == own.index ? own.in<T>(job.tiles.triangle[side])(r, c)
                      : turned       ? T{}
                                     : l[c * strip.ld + r];
            for (int p = 0; p < k && turned && s > own.index; p++)
                value += l[p * strip.ld + r] * own.in<T>(job.tiles.unturn)(p, c);
            int slot = strip.first_slot + r, past = slot - own.front.pivots;
            int row = job.places.place[side][past < 0 ? own.front.first_pivot + slot
                                                      : plan.border[own.front.first_border + past]];
            int64_t e = strip.offset + (int64_t)(own.strip.first_slot + c) * strip.ld + r;
            out.row[e] = row > own.position + c ? row : -1;
            out.col[e] = own.position + c;
            ((T *)out.values)[e] = value;
        }
    }
}

/* Multiplies the rows of x by T or by its transpose. */
template <typename T>
static __global__ void turn_rows(const __grid_constant__ triangles_job job, bool transposed, T *x,
                                 int width)
{
    if (!is_turned(job))
        return;
    own_tile own = find_own_tile(job);
    square<T> turn = own.in<T>(job.tiles.turn);
    x += (int64_t)own.position * width;
    for (int c = 0, i = threadIdx.x; c < width; c++) {
        T sum = {};
        for (int p = 0; p < turn.order && i < turn.order; p++)
            sum += (transposed ? turn(p, i) : turn(i, p)) * x[p * width + c];
        __syncthreads();
        if (i < turn.order)
            x[i * width + c] = sum;
    }
}

/* The engine's backward sweep starts by dividing by them. */
template <typename T>
static __global__ void multiply_by_pivots(gpu_plan plan, T *x, int width)
{
    FOR_EACH_ITEM (item, (int64_t)plan.n * width)
        x[item] = x[item] * pivots_of<T>(plan)[item / width];
}

static triangles_job job_for(const nz_factors *factors, const nz_arrangement *a)
{
    return {factors->plan, *a, a->own ? *(const gpu_arrangement *)a->own : gpu_arrangement{}};
}

template <typename T>
static nz_status arrange(nz_context *ctx, const nz_factors *factors, bool for_lists,
                         nz_arrangement *a)
{
    if (factors->plan.kind == NZ_KIND_CHOLESKY && !for_lists)
        return launch(ctx, keep_places<T>, shape_for(ctx, factors->plan.n), factors->plan, *a);
    if (!a->own)
        RETURN_IF_FAILED(nz_cuda_plan_arrangement(ctx, factors, a));
    triangles_job job = job_for(factors, a);
    return launch(ctx, arrange_tiles<T>, {job.tiles.tile_count, TILE, sizeof(arranging<T>)}, job);
}

nz_status nz_cuda_arrange(nz_context *ctx, const nz_factors *factors, bool for_lists,
                          nz_arrangement *arrangement)
{
    return INSTANCE(arrange, factors->type)(ctx, factors, for_lists, arrangement);
}

nz_status nz_cuda_list(nz_context *ctx, const nz_factors *factors,
                       const nz_arrangement *arrangement, int side, nz_triplets *out)
{
    triangles_job job = job_for(factors, arrangement);
    out->count = factors->plan.side_size;
    RETURN_IF_FAILED(nz_cuda_fill(ctx, out->row, 0xff, out->count * sizeof *out->row));
    return launch(ctx, INSTANCE(list_columns, factors->type), {job.tiles.tile_count, 8 * WARP}, job,
                  side, *out);
}

template <typename T>
static nz_status sweep_triangle(nz_context *ctx, const nz_sweep_job *s)
{
    triangles_job job = job_for(s->factors, s->arrangement);
    launch_shape turning = {job.tiles.turned ? job.tiles.tile_count : 0, TILE};
    if (!s->forward) {
        RETURN_IF_FAILED(launch(ctx, turn_rows<T>, turning, job, true, (T *)s->x, s->width));
        RETURN_IF_FAILED(launch(ctx, multiply_by_pivots<T>,
                                shape_for(ctx, (int64_t)job.plan.n * s->width), job.plan, (T *)s->x,
                                s->width));
    }
    RETURN_IF_FAILED(nz_cuda_sweep(ctx, s->factors, s->side == s->forward, s->forward, s->x,
                                   s->width, s->workspace));
    return s->forward ? launch(ctx, turn_rows<T>, turning, job, false, (T *)s->x, s->width) : NZ_OK;
}

nz_status nz_cuda_sweep_triangle(nz_context *ctx, const nz_sweep_job *job)
{
    return INSTANCE(sweep_triangle, job->factors->type)(ctx, job);
}
