/* Products by bins: a team of lanes, from one to a whole block, takes each group of rows. */
#include "cuda/products/bins.cuh"

enum { FEW_THREADS = 256, MANY_THREADS = 512, MOST_THREADS = 1024 };

/* A term as it is stored: to convert it would be to wait for it. */
template <typename A, int R>
struct stored_term {
    A value[R];
    unsigned col;
};

/* Zeros past the group's end. The values of rows that it lacks are not used. */
template <int R, typename A>
DEVICE stored_term<A, R> read_term(const A *values, const schedule &plan, const group_view &g,
                                   unsigned k)
{
    stored_term<A, R> own = {};
    if (k < (unsigned)g.length) {
        column_place at = column_of(plan, g, k);
        own.col = at.col;
#pragma unroll
        for (int r = 0; r < R; r++)
            if (r == 0 || r < g.rows)
                own.value[r] = values[at.value + r * g.row_step];
    }
    return own;
}

template <typename A, typename X, int R>
DEVICE term<A, R> converted(const product<A, X> &p, const stored_term<A, R> &stored)
{
    term<A, R> own = {{}, stored.col};
#pragma unroll
    for (int r = 0; r < R; r++)
        own.value[r] = left_factor(p, stored.value[r]);
    return own;
}

/* True in the lanes that get the team's total. */
template <typename Sum>
DEVICE bool add_across_team(Sum &sum, void *space, int lanes_log, int team)
{
    if (team > WARP)
        return add_across_warps(sum, (Sum *)space, lanes_log, team);
    add_across(sum, 1 << lanes_log, team);
    return (threadIdx.x & (team - 1)) >> lanes_log == 0;
}

/* A small product takes as long as its chains of loads. So columns are read a turn ahead, and the
 * first ones while the kernel before is still running. */
template <typename A, typename X, int R>
static __global__ void __launch_bounds__(MANY_THREADS, 2)
    multiply_vector(product<A, X> p, const __grid_constant__ schedule plan)
{
    enum { AT_ONCE = 4 };
    const share<A, X> s = share_of(p);
    const assignment own = assignment_of(plan, s.block);
    const group_view g = open_group<R>(p.csr, plan, own.first, own.past);
    const unsigned team = 1 << own.team_log, member = threadIdx.x & (team - 1), length = g.length;
    column_place next[AT_ONCE] = {};
    auto read_columns = [&](unsigned k) {
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (k + u * team < length)
                next[u] = column_of(plan, g, k + u * team);
    };
    read_columns(member);
    await_earlier_kernels();
    admit_next_kernel();
    sums<X, 1> sum[R] = {};
#pragma unroll 1
    for (unsigned k = member; k < length; k += AT_ONCE * team) {
        A values[AT_ONCE][R] = {};
        X x[AT_ONCE] = {};
#pragma unroll
        for (int n = 0; n < AT_ONCE * R; n++)
            if (k + n / R * team < length && (n % R == 0 || n % R < g.rows))
                values[n / R][n % R] = s.values[next[n / R].value + n % R * g.row_step];
#pragma unroll
        for (int u = 0; u < AT_ONCE; u++)
            if (k + u * team < length)
                x[u] = s.b[next[u].col];
        read_columns(k + AT_ONCE * team);
#pragma unroll
        for (int n = 0; n < AT_ONCE * R; n++)
            sum[n % R].at[0] += left_factor(p, values[n / R][n % R]) * loaded(x[n / R]);
    }
#pragma unroll
    for (int r = 0; r < R; r++)
        if (add_across_team(sum[r], dynamic_shared_memory(), 0, team) && r < g.rows)
            finish(p, s.c + (g.row + r) * p.c_row, sum[r].at[0]);
}

/* Each lane reads one column of the group into shared memory, and then the lanes across the slab
 * use it. The next columns are already on their way. */
template <typename A, typename X, int R>
static __global__ void __launch_bounds__(R == 1 ? MOST_THREADS : 768, 1) /* 64 or 80 registers */
    multiply_matrix(product<A, X> p, const __grid_constant__ schedule plan)
{
    constexpr bool EAGER = R == 1 && sizeof(X) == sizeof(float);
    term<A, R> *terms = (term<A, R> *)dynamic_shared_memory();
    const share<A, X> s = share_of(p);
    const assignment own = assignment_of(plan, s.block);
    const int team = 1 << own.team_log, member = threadIdx.x & (team - 1);
    const int in_warp = min(team, (int)WARP), lane = threadIdx.x & (in_warp - 1);
    const int64_t column = own_column(p, s);
    const char *b = (const char *)(s.b + (column < p.width ? column : 0));
    group_view g = open_group<R>(p.csr, plan, own.first, own.past);
    await_earlier_kernels();
    admit_next_kernel();
#pragma unroll 1
    for (int pass = 1;; pass++) {
        sums<X> sum[R] = {};
        stored_term<A, R> next = read_term<R>(s.values, plan, g, member);
#pragma unroll 1
        for (int left = g.length - (member - lane); __any_sync(ALL_LANES, left > 0);) {
            terms[threadIdx.x] = converted(p, next);
            __syncwarp();
            const int first = lane >> p.lanes_log, count = min(left, in_warp);
            left = max(left - team, 0);
            next = read_term<R>(s.values, plan, g, g.length - left + lane);
            add_terms<EAGER, X>(terms + threadIdx.x - lane + first, count - first,
                                in_warp >> p.lanes_log, b, p.b_pitch, sum);
            __syncwarp();
        }
#pragma unroll
        for (int r = 0; r < R; r++)
            if (add_across_team(sum[r], terms + blockDim.x, p.lanes_log, team) && r < g.rows)
                finish_chunk(p, s.c, g.row + r, column, sum[r]);
        if (pass == own.passes)
            return;
        g = open_group<R>(p.csr, plan, own.first + pass * own.step, own.past);
    }
}

/* A large block finishes the longest row sooner. If all rows are long, its warps go through the
 * dense rows together, and find them in the first cache. */
static int threads_for(const nz_context *ctx, const nz_product_job *job, const bin_plan *bins,
                       int group_rows)
{
    const int64_t share = cells_per_processor(ctx, job);
    if (nz_is_vector_product(job))
        return bins->longest > 16 * LONGEST_WHOLE_ROW ? MANY_THREADS : FEW_THREADS;
    if (group_rows == 1 && has_long_rows(job) && share > SMALL_SHARE)
        return MOST_THREADS;
    return bins->longest > NZ_MAX(share, (int64_t)LONGEST_WHOLE_ROW) ? MANY_THREADS : FEW_THREADS;
}

template <typename A, typename X, int R>
static nz_status run(nz_context *ctx, const nz_product_job *job, const bin_plan *bins)
{
    const bool is_vector = nz_is_vector_product(job);
    const product<A, X> p = describe<A, X>(job);
    const int threads = threads_for(ctx, job, bins, R);
    const int least_team_log = R > 1 ? NZ_MIN(p.lanes_log + 2, log2_up(WARP)) : p.lanes_log;
    const appetite wish = is_vector
                              ? appetite{threads, 0, R > 1 ? 8.0 : 16.0, 1}
                              : appetite{threads, least_team_log, 512.0 / (1 << p.lanes_log), 4};
    schedule plan;
    int64_t blocks = make_schedule(ctx, job, bins, wish, (int64_t)p.slabs, &plan);
    size_t bytes = is_vector ? 0 : wish.threads * sizeof(term<A, R>);
    if (1 << plan.sections[0].team_log > WARP)
        bytes += (wish.threads / WARP << p.lanes_log) * sizeof(sums<X>);
    return launch_product(ctx, is_vector ? multiply_vector<A, X, R> : multiply_matrix<A, X, R>,
                          {blocks, wish.threads, bytes}, job->batch, p, plan);
}

nz_status nz_cuda_multiply_bins(nz_context *ctx, const nz_product_job *job, const bin_plan *plan)
{
    return with_types(job, [=](auto a, auto x) {
        return with_group_rows<decltype(x)>(group_rows_of(job, plan), [=](auto rows) {
            return run<decltype(a), decltype(x), decltype(rows)::value>(ctx, job, plan);
        });
    });
}
