/* The passes that measure a solution, and judge it. */
#include "cuda/passes/entries.cuh"
#include "cuda/passes/rows.cuh"

template <typename T>
struct residual_pass {
    enum { SIZE, REAL_PART, IMAGINARY_PART };
    typedef tally<2 + scalar<T>::is_complex, 0> part;
    const nz_operand &a;
    const nz_dense &b;
    const T *x;
    double met;
    T *residual;
    int column;
    nz_column_norms norms;

    /* With Kahan's compensation, which is free while the loads are waited for. */
    __device__ part sum(int32_t, int64_t first, int64_t past, int step) const
    {
        wide_of<T> total = {}, lost = {};
        part row = {};
#pragma unroll 4
        for (int64_t p = first; p < (column < b.cols ? past : first); p += step) {
            int32_t j = a.csr.col[p];
            wide_of<T> product =
                widen(conjugate_if(a.conjugate, entry<T>(a, p, j))) * widen(x[j * b.cols + column]);
            wide_of<T> term = product - lost, next = total + term;
            lost = (next - total) - term;
            total = next;
            row.at[SIZE] += abs1(product);
        }
        row.at[REAL_PART] = re(total);
        if constexpr (scalar<T>::is_complex)
            row.at[IMAGINARY_PART] = im(total);
        return row;
    }
    __device__ void finish(int32_t i, const part &row)
    {
        if (column >= b.cols)
            return;
        T wanted = at<T>(b, i, column);
        wide_of<T> difference =
            widen(wanted) -
            make<wide_of<T>>(row.at[REAL_PART], row.at[REAL_PART + scalar<T>::is_complex]);
        bool is_met = nz_note_equation(&norms, magnitude(difference), magnitude(wanted),
                                       row.at[SIZE], a.row_scale[i], met);
        residual[i * b.cols + column] = is_met ? T{} : convert<T>(difference * a.row_scale[i]);
        if (i < a.csr.cols)
            nz_note_unknown(&norms, magnitude(x[i * b.cols + column]),
                            nz_inverse_power(a.col_scale[i]));
    }
};

template <typename T, bool PACKED>
static __global__ void __launch_bounds__(ROW_THREADS, RESIDENT_BLOCKS)
    residual_kernel(roster all, nz_operand a, row_team team, nz_dense b, const void *x, double met,
                    void *out, nz_check *check)
{
    const squad us(all, PACKED);
    if (us.may_leave())
        return;
    int64_t scalars = b.rows * b.cols;
    a = us.operand<T>(a);
    b = us.view<T>(b);
    residual_pass<T> pass = {
        a, b, us.part<const T>(x, scalars), met, us.part<T>(out, scalars), team.column(), {}};
    walk_rows(us, a.csr, team, pass);
    raise_maxima(us, us.check(check)->column, pass.norms, team.columns, (int)b.cols,
                 gridDim.x == 1 && all.slice.members > 1);
}

nz_status nz_cuda_pass_residual(nz_context *ctx, const nz_operand *a, nz_dense b, const void *x,
                                double met, void *out, nz_check *check)
{
    row_team team = team_for(ctx, *a, b.cols);
    pass_shape shape = shape_for_rows(ctx, a->csr.rows, team);
    if (b.cols > 1 && !shape.members.packed_size)
        shape.launch.shared_bytes = shape.launch.threads / WARP * b.cols * sizeof(nz_column_norms);
    return launch_pass(ctx, SQUAD_INSTANCE(residual_kernel, a->type, shape), shape, *a, team, b, x,
                       met, out, check);
}

/* Every block reaches the verdict for itself, a column to a thread. Only the first records it; the
 * others may see the old record or the new, since adding the same columns again changes nothing. */
DEVICE bool passes_in_block(const nz_goal &goal, const nz_survey *a, int width, nz_check *check)
{
    bool failed = goal.queued && threadIdx.x == 0 && *(volatile uint32_t *)&check->verdict.failing;
    if (threadIdx.x < WARP) {
        int j = threadIdx.x;
        nz_verdict mine = {};
        if (j < width)
            nz_judge_column(&mine, &goal, a, &check->column[j], j);
        mine.backward_error = warp_max(mine.backward_error);
        mine.worst_error = warp_max(mine.worst_error);
        mine.failing = __ballot_sync(ALL_LANES, mine.failing != 0);
        mine.not_finite = __any_sync(ALL_LANES, mine.not_finite);
        nz_judge_probe(&mine, &goal, a, goal.margin > 0 ? check->probe : 0);
        failed |= !nz_passes(&goal, mine);
        if (blockIdx.x == 0 && j == 0)
            check->verdict = goal.queued ? nz_both_verdicts(check->verdict, mine) : mine;
    }
    return !__syncthreads_or(failed);
}

/* A packed squad belongs to a batch, whose solves are never queued. */
template <typename T>
static __global__ void deliver_kernel(roster all, nz_goal goal, const nz_survey *a, int width,
                                      nz_check *check, nz_dense from, nz_dense to)
{
    const squad us(all);
    if (!us.live)
        return;
    a = us.survey(a);
    check = us.check(check);
    bool passes;
    if (us.packed) {
        nz_verdict verdict = nz_judge_check(&goal, a, check, width);
        if (us.rank == 0)
            check->verdict = verdict;
        passes = nz_passes(&goal, verdict);
    } else {
        passes = passes_in_block(goal, a, width, check);
    }
    if (passes)
        combine_entries<T>(us, 1, us.view<T>(from), false, false, us.view<T>(to));
}

nz_status nz_cuda_pass_deliver(nz_context *ctx, const nz_goal *goal, const nz_survey *a, int width,
                               nz_check *check, nz_dense from, nz_dense to)
{
    return launch_pass(ctx, INSTANCE(deliver_kernel, to.type),
                       shape_for_pass(ctx, NZ_MAX(1, to.rows * to.cols / 4)), *goal, a, width,
                       check, from, to);
}

/* Each member has 2^shift lanes, and a lane takes one word of every member that it visits. */
static __global__ void worst_kernel(nz_slice slice, const double *first, int64_t stride, int words,
                                    int shift, unsigned long long *worst)
{
    int word = threadIdx.x & ((1 << shift) - 1);
    unsigned long long largest = 0;
#pragma unroll 4
    FOR_EACH_ITEM (item, word < words ? (int64_t)slice.members << shift : 0) {
        int64_t m = item >> shift;
        if (!slice.skip || !slice.skip[m])
            largest =
                max(largest, (unsigned long long)__double_as_longlong(first[m * stride + word]));
    }
    for (int distance = 1 << shift; distance < WARP; distance *= 2)
        largest = max(largest, shuffle_xor(largest, distance));
    if ((int)threadIdx.x % WARP < words && largest > *(volatile unsigned long long *)&worst[word])
        atomicMax(&worst[word], largest);
}

nz_status nz_cuda_pass_worst(nz_context *ctx, const void *first, size_t stride, size_t bytes,
                             void *worst)
{
    enum { MEMBERS_PER_LANE = 16 };
    static_assert(sizeof(nz_factor_findings) <= WARP * sizeof(double));
    int words = (int)(bytes / sizeof(double)), shift = shift_to_hold(words);
    return launch(ctx, worst_kernel,
                  shape_for(ctx, nz_ceil_div(ctx->slice.members, MEMBERS_PER_LANE) << shift),
                  ctx->slice, (const double *)first, (int64_t)(stride / sizeof(double)), words,
                  shift, (unsigned long long *)worst);
}

struct word_limits {
    unsigned long long at[sizeof(nz_factor_findings) / sizeof(double)];
};

static __global__ void sift_kernel(nz_slice slice, nz_sieve sieve,
                                   const __grid_constant__ word_limits limits, uint8_t *skip)
{
    FOR_EACH_ITEM (m, slice.members) {
        const double *words = (const double *)((const char *)sieve.first + m * sieve.stride);
        bool skipped = slice.skip && slice.skip[m], beyond = false;
        for (size_t k = 0; !skipped && k < sieve.bytes / sizeof(double); k++)
            beyond |= (unsigned long long)__double_as_longlong(words[k]) > limits.at[k];
        skip[m] = skipped || beyond != sieve.keeps_beyond;
    }
}

nz_status nz_cuda_pass_sift(nz_context *ctx, const nz_sieve *sieve, uint8_t *skip)
{
    word_limits limits = {};
    memcpy(&limits, sieve->limits, sieve->bytes);
    return launch(ctx, sift_kernel, shape_for(ctx, ctx->slice.members), ctx->slice, *sieve, limits,
                  skip);
}
