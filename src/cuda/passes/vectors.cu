/* The passes that move vectors, among them to and from an engine's order. */
#include "cuda/passes/entries.cuh"
#include "cuda/passes/rows.cuh"

template <typename T>
static __global__ void combine_kernel(roster all, double alpha, nz_dense from, bool conjugated,
                                      bool add, nz_dense to)
{
    combine_entries<T>(squad(all, false), alpha, from, conjugated, add, to);
}

nz_status nz_cuda_pass_combine(nz_context *ctx, double alpha, nz_dense from, bool conjugated,
                               bool add, nz_dense to)
{
    return launch_pass(ctx, INSTANCE(combine_kernel, to.type),
                       in_one_layer(shape_for(ctx, to.rows * to.cols)), alpha, from, conjugated,
                       add, to);
}

static __global__ void norms_kernel(nz_dense x, double *norms)
{
    for (int64_t j = 0; j < x.cols; j++) {
        double norm = 0;
        FOR_EACH_ITEM (i, x.rows)
            norm = fmax(norm, magnitude(read_any(x, i, j)));
        raise_block_maxima(&norms[j], norm, 1, 1);
        __syncthreads();
    }
}

nz_status nz_cuda_pass_column_norms(nz_context *ctx, nz_dense x, double *norms)
{
    return launch(ctx, norms_kernel, shape_for(ctx, x.rows), x, norms);
}

template <typename T>
DEVICE nz_permute_job job_of(const squad &us, nz_permute_job job)
{
    int64_t n = job.vectors.rows;
    job.vectors = us.view<T>(job.vectors);
    job.scale = us.scales(job.scale, n);
    job.undo = us.scales(job.undo, n);
    job.work = us.part<T>(job.work, n * (job.vectors.cols + job.probe));
    job.check = us.check(job.check);
    return job;
}

/* One thread for each scalar of `work`, whose rows have 2^shift threads. */
template <typename T>
static __global__ void gather_kernel(roster all, nz_permute_job job, int shift)
{
    const squad us(all);
    if (!us.live)
        return;
    job = job_of<T>(us, job);
    int width = (int)job.vectors.cols, j = threadIdx.x & ((1 << shift) - 1);
    double factor = j < width ? nz_column_factor(&job, j) : 1;
    if (us.rank < width)
        nz_check_factors(job.check, us.check_width)[j] = factor;
    if (us.rank == 0 && job.probe)
        job.check->probe = 0;
    if (j >= width + job.probe)
        return;
    FOR_SQUAD_ITEMS (us, item, job.vectors.rows << shift) {
        int64_t p = item >> shift, k = p * (width + job.probe) + j;
        int32_t i = job.order[p];
        wide_of<T> value =
            j < width
                ? widen(at<T>(job.vectors, i, j)) * factor * nz_multiplier(job.scale, job.undo, i)
                : make<wide_of<T>>(nz_probe_entry(i) * nz_multiplier(NULL, job.undo, i));
        value = conjugate_if(job.conjugate, value);
        if (job.narrow)
            ((narrow_of<T> *)job.work)[k] = convert<narrow_of<T>>(value);
        else
            ((T *)job.work)[k] = convert<T>(value);
    }
}

nz_status nz_cuda_pass_gather(nz_context *ctx, const nz_permute_job *job)
{
    int shift = shift_to_hold(job->vectors.cols + job->probe);
    return launch_pass(ctx, INSTANCE(gather_kernel, job->vectors.type),
                       shape_for_pass(ctx, job->vectors.rows << shift, 1 << shift), *job, shift);
}

template <typename T>
static __global__ void scatter_kernel(roster all, nz_permute_job job, int shift)
{
    const squad us(all);
    if (us.may_leave())
        return;
    job = job_of<T>(us, job);
    if (job.correction && !job.active)
        job.active = job.check->verdict.failing;
    int width = (int)job.vectors.cols, j = threadIdx.x & ((1 << shift) - 1);
    double factor = j < width && job.correction
                        ? nz_inverse_power(nz_check_factors(job.check, us.check_width)[j])
                        : 1,
           probe = 0;
    bool wanted = j < width ? !job.correction || job.active >> j & 1 : j < width + job.probe;
    if (us.live && us.rank < width)
        job.check->column[j] = nz_column_norms{};
    FOR_SQUAD_ITEMS (us, item, us.live && wanted ? job.vectors.rows << shift : 0) {
        int64_t p = item >> shift, k = p * (width + job.probe) + j;
        wide_of<T> value = job.narrow ? widen(((const narrow_of<T> *)job.work)[k])
                                      : widen(((const T *)job.work)[k]);
        int32_t i = job.order[p];
        if (j == width) {
            probe = fmax(probe, magnitude(value) * nz_multiplier(NULL, job.undo, i));
            continue;
        }
        T &target = at<T>(job.vectors, i, j);
        wide_of<T> change =
            conjugate_if(job.conjugate, value * nz_multiplier(job.scale, job.undo, i) * factor);
        T old = job.correction ? target : T{},
          result = convert<T>(job.correction ? widen(old) + change : change);
        /* The rounding errors of an unknown's 2x2 partner can overflow under its own scale.
         * Leaving it as it was lets refinement go on, and the residual still tells the truth. */
        target = isinf(abs1(result)) && isfinite(abs1(value)) ? old : result;
    }
    if (job.probe)
        raise_maxima(us, &job.check->probe, probe, 1, 1);
}

nz_status nz_cuda_pass_scatter(nz_context *ctx, const nz_permute_job *job)
{
    int shift = shift_to_hold(job->vectors.cols + job->probe);
    return launch_pass(ctx, INSTANCE(scatter_kernel, job->vectors.type),
                       shape_for_pass(ctx, job->vectors.rows << shift, 1 << shift), *job, shift);
}
