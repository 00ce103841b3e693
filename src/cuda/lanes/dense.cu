/* The engine for small members that need pivots of their own. A block holds one as a dense matrix
 * in shared memory, and factors it by partial pivoting, or if it is symmetric by the bounded
 * Bunch-Kaufman rule (Ashcraft, Grimes and Lewis, 1998). */
#include "cuda/lanes/pivots.cuh"

enum { MOST_THREADS = DENSE_WARPS * WARP };

/* A warp keeps a vector in registers: each lane has an entry of every piece. */
enum { PIECES = MOST_DENSE_ROWS / WARP };
#define FOR_PIECES(c) _Pragma("unroll") for (int c = 0; c < PIECES; c++)

/* A member in shared memory, which all of the block's threads work on. */
template <typename T>
struct dense_member {
    int n, stride;
    bool symmetric, hermitian;
    T *cell;
    T *columns; /* one for each warp to solve in */
    dense_position *position;
    int lane, warp, warps;

    __device__ explicit dense_member(const dense_plan &plan)
        : n(plan.n), stride(dense_stride(n)), symmetric(plan.kind != NZ_KIND_LU),
          hermitian(nz_is_hermitian(plan.kind)), cell((T *)dynamic_shared_memory()),
          columns(cell + n * stride), position((dense_position *)(columns + DENSE_WARPS * n)),
          lane(threadIdx.x % WARP), warp(threadIdx.x / WARP), warps(blockDim.x / WARP)
    {
    }
    __device__ T &operator()(int i, int j) const
    {
        return cell[i * stride + j];
    }
    /* Also the mirror image, if the member is symmetric. */
    __device__ void set(int i, int j, T value) const
    {
        if (symmetric)
            (*this)(j, i) = conjugate_if(hermitian, value);
        (*this)(i, j) = value;
    }
};

#define FOR_BLOCK_ITEMS(k, items) for (int k = threadIdx.x; k < (items); k += blockDim.x)

/* The block's next member from `member` on that is not skipped. Usually most are. */
DEVICE int64_t next_member(const dense_plan &plan, const uint8_t *skip, int64_t member)
{
    __syncthreads();
    while (skip && member < plan.members && skip[member])
        member += gridDim.x;
    return member;
}

#define FOR_OWN_MEMBERS(member, plan, skip)                                                        \
    for (int64_t member = next_member(plan, skip, blockIdx.x); member < (plan).members;            \
         member = next_member(plan, skip, member + gridDim.x))

template <typename T>
DEVICE void assemble(const dense_plan &plan, const dense_member<T> &a, const T *values)
{
    FOR_BLOCK_ITEMS (k, a.n * a.stride)
        a.cell[k] = T{};
    FOR_BLOCK_ITEMS (p, a.n)
        a.position[p] = {(uint8_t)p, 0, false};
    __syncthreads();
    FOR_BLOCK_ITEMS (k, plan.listed)
        a.set(plan.list[k].row, plan.list[k].col, values[plan.list[k].source]);
    __syncthreads();
}

struct peak {
    double size;
    int row;
};

/* The largest entry off the diagonal in column j, from row k on. Each warp finds it for itself, and
 * to 12 bits, so that a size and its row fit one integer. */
template <typename T>
DEVICE peak peak_of_column(const dense_member<T> &a, int k, int j)
{
    enum { ROW_BITS = UINT8_MAX };
    int best = 0;
    FOR_PIECES (c) {
        int i = c * WARP + a.lane;
        double size = i >= k && i < a.n && i != j ? abs1(a(i, j)) : 0;
        best = max(best, ((int)(__double_as_longlong(size) >> 32) & INT32_MAX & ~ROW_BITS) | i);
    }
    best = __reduce_max_sync(ALL_LANES, best);
    peak found = {0, best & ROW_BITS};
    int64_t bits = (int64_t)(best & ~ROW_BITS) << 32;
    memcpy(&found.size, &bits, sizeof bits);
    return found;
}

struct pivot_rows {
    int first, second; /* the same for a 1x1 pivot */
};

template <typename T>
DEVICE pivot_rows choose_pivot(const dense_member<T> &a, int k)
{
    const double alpha = 0.6404; /* (1 + sqrt 17) / 8, which bounds the growth best */
    peak last = {0, k};
    for (int j = k, before = k;; before = j, j = last.row) {
        peak next = peak_of_column(a, k, j);
        if (!(abs1(a(j, j)) < alpha * next.size))
            return {j, j};
        if (!a.symmetric)
            return {next.row, next.row};
        if (!(next.size > last.size))
            return {before, j};
        last = next;
    }
}

template <typename T>
DEVICE void exchange(const dense_member<T> &a, int k, int other)
{
    if (other == k)
        return;
    if (threadIdx.x == 0) {
        trade(a.position[k].row, a.position[other].row);
        a.position[k].flips = !a.symmetric;
    }
    FOR_BLOCK_ITEMS (j, a.n)
        trade(a(k, j), a(other, j));
    __syncthreads();
    if (!a.symmetric)
        return;
    FOR_BLOCK_ITEMS (i, a.n)
        trade(a(i, k), a(i, other));
    __syncthreads();
}

/* Subtracts the pivot with rows from k to `last`, given its inverse. The pivot's rows and columns
 * stay undivided. Rows that it does not reach are passed over, so a sparse member costs less. */
template <typename T>
DEVICE void eliminate(const dense_member<T> &a, int k, int last, pivot_pair<T> inverse)
{
    int top = last + 1, own = top + a.warp + a.lane * a.warps; /* the warp's rows, one to a lane */
    T x = own < a.n ? a(own, k) : T{}, y = own < a.n ? a(own, last) : T{};
    T first = x * inverse.first + y * inverse.below,
      second = x * inverse.above + y * inverse.second;
    T first_row[PIECES], second_row[PIECES];
    FOR_PIECES (c) {
        int j = top + c * WARP + a.lane;
        first_row[c] = j < a.n ? a(k, j) : T{};
        second_row[c] = j < a.n && last > k ? a(last, j) : T{};
    }
    for (unsigned left = __ballot_sync(ALL_LANES, abs1(x) + abs1(y) != 0); left; left &= left - 1) {
        int lane = __ffs((int)left) - 1, i = top + a.warp + lane * a.warps;
        int count = (a.symmetric ? i + 1 : a.n) - top;
        T u = shuffle(first, lane), v = shuffle(second, lane), old[PIECES];
        FOR_PIECES (c)
            old[c] = c * WARP + a.lane < count ? a(i, top + c * WARP + a.lane) : T{};
        FOR_PIECES (c)
            if (c * WARP + a.lane < count)
                a.set(i, top + c * WARP + a.lane, old[c] - u * first_row[c] - v * second_row[c]);
    }
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    a(k, k) = inverse.first;
    if (last > k) {
        a(k, last) = inverse.above, a(last, k) = inverse.below, a(last, last) = inverse.second;
        a.position[k].mate = 1, a.position[last].mate = -1;
    }
}

/* Entry (i, j) of the unit triangles, or of D^-1. */
template <typename T>
DEVICE T divided(const dense_member<T> &a, int i, int j)
{
    int p = min(i, j), q = p + a.position[p].mate;
    if (max(i, j) <= max(p, q))
        return a(i, j);
    if (i > j)
        return a(i, p) * a(p, p) + (q != p ? a(i, q) * a(q, p) : T{});
    return a(p, p) * a(p, j) + (q != p ? a(p, q) * a(q, j) : T{});
}

/* Every thread keeps the same report. The multipliers are small, and go unreported. */
template <typename T>
DEVICE nz_factor_report factor_member(const dense_member<T> &a, nz_kind kind,
                                      const nz_pivoting &pivoting)
{
    nz_factor_report found = {};
    for (int k = 0; k < a.n; k++) {
        pivot_rows rows = choose_pivot(a, k);
        __syncthreads();
        exchange(a, k, rows.first);
        pivot_pair<T> inverse = {};
        int first = k;
        if (rows.second == rows.first) {
            inverse.first = take_pivot(kind, pivoting, a.n - k, a(k, k), found);
        } else {
            exchange(a, ++k, rows.second == first ? rows.first : rows.second);
            inverse = take_pair(kind, pivoting, a(first, first), a(first, k), a(k, k), found);
        }
        eliminate(a, first, k, inverse);
    }
    __syncthreads();
    return found;
}

template <typename T>
static __global__ void __launch_bounds__(MOST_THREADS, 2)
    factor_densely(dense_plan plan, const void *values, nz_pivoting pivoting, const uint8_t *skip,
                   nz_factor_report *reports)
{
    const dense_member<T> a(plan);
    FOR_OWN_MEMBERS (member, plan, skip) {
        assemble(plan, a, (const T *)values + member * plan.entries);
        nz_factor_report found = factor_member(a, plan.kind, pivoting);
        T *factor = (T *)plan.values + member * a.n * a.stride;
        for (int i = a.warp; i < a.n; i += a.warps)
            for (int j = a.lane; j < a.stride; j += WARP)
                factor[i * a.stride + j] = j < a.n ? divided(a, i, j) : T{};
        FOR_BLOCK_ITEMS (p, a.n)
            plan.positions[member * a.n + p] = a.position[p];
        if (threadIdx.x == 0)
            reports[member] = found;
    }
}

/* One warp solves with a unit triangle, in place. */
template <bool FORWARD, typename T>
DEVICE void sweep(const dense_member<T> &a, bool transposed, T *unknowns)
{
    int down = transposed ? 1 : a.stride, across = transposed ? a.stride : 1;
    T y[PIECES];
    int edge[PIECES]; /* of the row's own pivot, towards the triangle */
    __syncwarp();
    FOR_PIECES (c) {
        int i = c * WARP + a.lane, mate = i < a.n ? a.position[i].mate : 0;
        y[c] = i < a.n ? unknowns[i] : T{};
        edge[c] = i >= a.n ? (FORWARD ? 0 : a.n) : FORWARD ? i + min(mate, 0) : i + max(mate, 0);
    }
    FOR_PIECES (turn) {
        int piece = FORWARD ? turn : PIECES - 1 - turn, count = min(a.n - piece * WARP, (int)WARP);
#pragma unroll 2
        for (int step = 0; step < count; step++) {
            int lane = FORWARD ? step : count - 1 - step, k = piece * WARP + lane;
            T known = shuffle(y[piece], lane);
            FOR_PIECES (c)
                if (FORWARD ? c >= piece && k < edge[c] : c <= piece && k > edge[c])
                    y[c] -= a.cell[(c * WARP + a.lane) * down + k * across] * known;
        }
    }
    FOR_PIECES (c)
        if (c * WARP + a.lane < a.n)
            unknowns[c * WARP + a.lane] = y[c];
    __syncwarp();
}

template <typename T>
DEVICE void divide_by_pivots(const dense_member<T> &a, T *y)
{
    for (int k = a.lane; k < a.n; k += WARP) {
        if (a.position[k].mate == 0) {
            y[k] = a(k, k) * y[k];
        } else if (a.position[k].mate > 0) {
            T first = y[k], second = y[k + 1];
            y[k] = a(k, k) * first + a(k, k + 1) * second;
            y[k + 1] = a(k + 1, k) * first + a(k + 1, k + 1) * second;
        }
    }
}

/* One warp solves for a column whose entries are `width` apart. */
template <typename T>
DEVICE void solve_column(const dense_member<T> &a, bool transposed, T *x, int width)
{
    T *y = a.columns + a.warp * a.n;
    for (int p = a.lane; p < a.n; p += WARP)
        y[p] = x[(transposed ? p : a.position[p].row) * width];
    sweep<true>(a, transposed, y);
    divide_by_pivots(a, y);
    sweep<false>(a, transposed, y);
    for (int p = a.lane; p < a.n; p += WARP)
        x[(transposed || a.symmetric ? a.position[p].row : p) * width] = y[p];
}

template <typename T>
static __global__ void __launch_bounds__(MOST_THREADS, 2)
    solve_densely(dense_plan plan, bool transposed, void *x, int width, const uint8_t *skip)
{
    const dense_member<T> a(plan);
    FOR_OWN_MEMBERS (member, plan, skip) {
        const T *factor = (const T *)plan.values + member * a.n * a.stride;
#pragma unroll 8
        FOR_BLOCK_ITEMS (k, a.n * a.stride)
            a.cell[k] = factor[k];
        FOR_BLOCK_ITEMS (p, a.n)
            a.position[p] = plan.positions[member * a.n + p];
        __syncthreads();
        for (int j = a.warp; j < width; j += a.warps)
            solve_column(a, transposed, (T *)x + member * a.n * width + j, width);
    }
}

template <typename T>
static __global__ void multiply_densely(dense_plan plan, nz_determinant_job job,
                                        const uint8_t *skip, nz_long_product *products)
{
    int stride = dense_stride(plan.n);
    FOR_EACH_ITEM (m, plan.members) {
        products[m] = multiply_pivots_of(job, skip, m, plan.n, [&](int p) {
            dense_position own = plan.positions[m * plan.n + p];
            const T *d = (const T *)plan.values + (m * plan.n + p) * stride + p;
            if (own.mate != 0)
                return own.mate > 0 ? d[0] * d[stride + 1] - d[1] * d[stride] : make<T>(1);
            return own.flips ? -d[0] : d[0];
        });
    }
}

static launch_shape shape_of(const nz_context *ctx, const nz_factors *factors)
{
    enum { ROWS_PER_WARP = 12, WARPS_PER_PROCESSOR = 32 };
    static_assert((int)MOST_DENSE_ROWS <= MOST_THREADS, "a warp has a lane for each of its rows");
    const dense_plan &plan = factors->dense;
    int warps = (int)NZ_MIN(nz_ceil_div(plan.n, ROWS_PER_WARP), (int64_t)DENSE_WARPS);
    int64_t blocks = session_of(ctx)->processors * (WARPS_PER_PROCESSOR / warps);
    return {NZ_MIN(blocks, (int64_t)plan.members), warps * WARP,
            dense_shared_bytes(plan.n, factors->type)};
}

nz_status nz_cuda_dense_members_factor(nz_context *ctx, nz_factors *factors, const void *values,
                                       const nz_pivoting *pivoting, const uint8_t *skip,
                                       nz_factor_report *reports)
{
    return launch(ctx, INSTANCE(factor_densely, factors->type), shape_of(ctx, factors),
                  factors->dense, values, *pivoting, skip, reports);
}

nz_status nz_cuda_dense_members_solve(nz_context *ctx, const nz_factors *factors, bool transposed,
                                      void *x, int width, const uint8_t *skip, void *)
{
    return launch(ctx, INSTANCE(solve_densely, factors->type), shape_of(ctx, factors),
                  factors->dense, transposed, x, width, skip);
}

nz_status nz_cuda_dense_members_multiply_pivots(nz_context *ctx, const nz_determinant_job *job,
                                                nz_long_product *products)
{
    return fetch_products(ctx, INSTANCE(multiply_densely, job->factors->type), job->factors->dense,
                          job, products);
}
