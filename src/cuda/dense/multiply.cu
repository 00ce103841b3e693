/* The dense product on the GPU: our own kernel where it is thin or small, and else cuBLAS. */
#include "cuda/dense/blas.cuh"

enum { THREADS = 256, GROUP = 8, SHORTEST_SLICE = 16, ENOUGH_THREADS = 1 << 19 };

/* A team sums one row of C, GROUP columns of it, over one slice of the inner dimension. It is a
 * thread where neighbouring rows of A lie together, and else a warp. */
struct thin_product {
    nz_gemm_job job;
    int team;
    int64_t groups, slices, slice;
    void *partial; /* by entry of C, then by slice */
};

template <typename T>
DEVICE void finish(const nz_gemm_job &job, int64_t i, int64_t j, int64_t member, T sum)
{
    T *c = entry<T>(job.c, i, j, member), scaled = coefficient<T>(job.alpha) * sum;
    *c = job.beta.re == 0 && job.beta.im == 0 ? scaled : scaled + coefficient<T>(job.beta) * *c;
}

template <typename T, int COLS>
static __global__ void __launch_bounds__(THREADS)
    sum_slices(const __grid_constant__ thin_product work, int64_t threads)
{
    const nz_gemm_job &job = work.job;
    FOR_EACH_ITEM (thread, threads) {
        int lane = (int)thread & (work.team - 1);
        int64_t task = work.team == 1 ? thread : thread / WARP, slice = 0, first_col = 0,
                member = 0;
        int64_t i = task;
        if (task >= job.c.rows) {
            i = task % job.c.rows, task /= job.c.rows;
            slice = task % work.slices, task /= work.slices;
            first_col = task % work.groups * COLS, member = task / work.groups;
        }
        int cols = (int)NZ_MIN(job.c.cols - first_col, (int64_t)COLS);
        int64_t first = slice * work.slice + lane;
        int64_t count = NZ_MIN(job.a.cols, (slice + 1) * work.slice) - first;
        const T *a = entry<T>(job.a, i, first, member),
                *b = entry<T>(job.b, first, first_col, member);
        T sum[COLS] = {};
#pragma unroll(COLS == 1 ? 8 : 4)
        for (int64_t p = 0; p < count; p += work.team) {
            T left = conjugate_if(job.conjugate_a != job.conjugate_b, a[p * job.a.col_stride]);
#pragma unroll
            for (int j = 0; j < COLS; j++)
                if (j < cols)
                    sum[j] += left * b[p * job.b.row_stride + j * job.b.col_stride];
        }
#pragma unroll
        for (int j = 0; j < COLS; j++) {
            if (j >= cols)
                break;
            T total =
                conjugate_if(job.conjugate_b, work.team == 1 ? sum[j] : sum_over_warp(sum[j]));
            int64_t place = (member * job.c.cols + first_col + j) * job.c.rows + i;
            if (lane == 0 && work.slices == 1)
                finish(job, i, first_col + j, member, total);
            else if (lane == 0)
                ((T *)work.partial)[place * work.slices + slice] = total;
        }
    }
}

/* A warp for each entry of C. */
template <typename T>
static __global__ void join_slices(const __grid_constant__ thin_product work, int64_t threads)
{
    const nz_dense &c = work.job.c;
    FOR_EACH_ITEM (thread, threads) {
        int64_t place = thread / WARP;
        T sum = {};
#pragma unroll 8
        for (int64_t slice = thread % WARP; slice < work.slices; slice += WARP)
            sum += ((const T *)work.partial)[place * work.slices + slice];
        sum = sum_over_warp(sum);
        if (thread % WARP == 0)
            finish(work.job, place % c.rows, place / c.rows % c.cols, place / c.rows / c.cols, sum);
    }
}

template <typename T>
static nz_status multiply_thin(nz_context *ctx, const nz_gemm_job &job)
{
    const nz_dense &a = job.a, &c = job.c;
    bool along_rows =
        a.cols >= WARP && (c.rows < WARP / 4 || llabs(a.col_stride) < llabs(a.row_stride));
    thin_product work = {job,    along_rows ? WARP : 1, nz_ceil_div(c.cols, GROUP), 1, a.cols,
                         nullptr};
    int64_t threads = c.rows * work.groups * c.batch * work.team,
            entries = c.rows * c.cols * c.batch;
    int64_t slices = NZ_MIN(ENOUGH_THREADS / threads, a.cols / (SHORTEST_SLICE * work.team));
    if (slices > 1) {
        work.slice = nz_round_up(nz_ceil_div(a.cols, slices), WARP);
        work.slices = nz_ceil_div(a.cols, work.slice);
        work.partial = nz_scratch(ctx, entries * work.slices, sizeof(T));
        if (!work.partial)
            return nz_out_of_memory(ctx);
    }
    threads *= work.slices;
    RETURN_IF_FAILED(launch(ctx, c.cols == 1 ? sum_slices<T, 1> : sum_slices<T, GROUP>,
                            shape_for(ctx, threads), work, threads));
    threads = work.slices > 1 ? entries * WARP : 0;
    return launch(ctx, join_slices<T>, shape_for(ctx, threads), work, threads);
}

static bool has_whole_columns(const nz_dense &view)
{
    return view.row_stride == 1 && view.col_stride >= view.rows && view.batch_stride >= 0;
}

static nz_status copy(nz_context *ctx, const nz_dense &from, const nz_dense &to)
{
    nz_add_job job = {to, from, {}, {1, 0}, {0, 0}};
    return nz_cuda_dense_add(ctx, &job);
}

/* Replaces a view by a column-major one, unless it is such. */
static nz_status pack(nz_context *ctx, nz_dense *view, bool read)
{
    if (has_whole_columns(*view))
        return NZ_OK;
    nz_dense given = *view;
    view->row_stride = 1;
    view->col_stride = given.rows;
    view->batch_stride = given.batch > 1 ? given.rows * given.cols : 0;
    view->data = nz_scratch(ctx, given.rows * given.cols * given.batch, nz_type_size(given.type));
    if (!view->data)
        return nz_out_of_memory(ctx);
    return read ? copy(ctx, given, *view) : NZ_OK;
}

/* cuBLAS conjugates only what it also transposes. */
static nz_status pack_factor(nz_context *ctx, nz_dense *view, bool conjugated)
{
    if (!conjugated && has_whole_columns(*view))
        return NZ_OK;
    nz_dense turned = nz_turned(*view);
    RETURN_IF_FAILED(pack(ctx, &turned, true));
    *view = nz_turned(turned);
    return NZ_OK;
}

static nz_status multiply_large(nz_context *ctx, nz_gemm_job job)
{
    if (!has_whole_columns(job.c))
        job = nz_transposed_gemm(job);
    nz_dense given = job.c;
    RETURN_IF_FAILED(pack_factor(ctx, &job.a, job.conjugate_a));
    RETURN_IF_FAILED(pack_factor(ctx, &job.b, job.conjugate_b));
    RETURN_IF_FAILED(pack(ctx, &job.c, job.beta.re != 0 || job.beta.im != 0));
    RETURN_IF_FAILED(multiply_by_blas(ctx, job));
    return job.c.data == given.data ? NZ_OK : copy(ctx, job.c, given);
}

nz_status nz_cuda_dense_multiply(nz_context *ctx, const nz_gemm_job *job)
{
    enum { SMALL_PRODUCT = 1 << 18 };
    const nz_dense &c = job->c;
    if (c.cols == 1 || job->a.cols <= GROUP || c.rows * c.cols <= SMALL_PRODUCT / job->a.cols)
        return INSTANCE(multiply_thin, c.type)(ctx, *job);
    return multiply_large(ctx, *job);
}

void nz_cuda_close_blas(nz_blas *blas)
{
    if (blas)
        close_blas(blas);
}
