/* The values of a product of blocks. A warp takes up to 32 scalars of each block in a piece of a
 * row, and one row of B at a time. Small blocks lie side by side in its lanes. */
#include "cuda/algebra/runs.cuh"

enum { THREADS = 128, SUM_BYTES = 8192, MOST_CELLS = 128, IN_FLIGHT = 3, DEPTH = 3 };

/* As many of a piece's cells as a warp has room for. */
template <typename T>
struct window {
    T sums[SUM_BYTES / sizeof(T)];
    int32_t col[MOST_CELLS];
};

/* Lane `member * scalars + e` has the e-th of the warp's scalars, in the member-th of `abreast`
 * blocks. */
struct lane_role {
    int scalars, abreast, member, e;
    int i, j;
    bool active;
};

DEVICE lane_role role_in(nz_blocks blocks, int64_t first)
{
    const int scalars = (int)min(nz_block_size(blocks) - first, (int64_t)WARP);
    const int member = lane_index() / scalars, e = lane_index() - member * scalars;
    const int64_t i = (first + e) / blocks.cols;
    return {scalars,
            WARP / scalars,
            member,
            e,
            (int)i,
            (int)(first + e - i * blocks.cols),
            member < WARP / scalars};
}

/* Adds a term to the sums for each entry of a run. `term` forms those of IN_FLIGHT entries. */
template <typename T, typename Term>
DEVICE void add_run(window<T> *own, int cells, const lane_role &role, const int32_t *col,
                    int64_t begin, int count, Term term)
{
    for (; count > 0; begin += WARP, count -= WARP) {
        const int taken = min(count, (int)WARP), lane = lane_index();
        const int cell = lane < taken ? first_at_least(own->col, 0, cells, col[begin + lane]) : 0;
#pragma unroll 1
        for (int first = 0; first < taken; first += IN_FLIGHT * role.abreast) {
            int entry[IN_FLIGHT];
            int64_t q[IN_FLIGHT];
            T terms[IN_FLIGHT];
#pragma unroll
            for (int u = 0; u < IN_FLIGHT; u++) {
                entry[u] = first + u * role.abreast + role.member;
                q[u] = begin + min(entry[u], taken - 1);
            }
            term(q, terms);
#pragma unroll
            for (int u = 0; u < IN_FLIGHT; u++) {
                const int to = shuffle(cell, entry[u]);
                if (role.active && entry[u] < taken)
                    own->sums[to * role.scalars + role.e] += terms[u];
            }
        }
        __syncwarp();
    }
}

/* A lane's row of one block of A, times its column of some blocks of B. All loads of a few terms
 * are started before the first is used. */
template <typename S, typename T>
DEVICE void multiply_blocks(const nz_terms &terms, const S *row, const S *first_column,
                            const int64_t *q, T *sum)
{
    const nz_blocks a = terms.a.rows.blocks, b = terms.b.rows.blocks;
    const int across = a.column_major ? a.rows : 1, down = b.column_major ? 1 : b.cols;
    const S *column[IN_FLIGHT];
#pragma unroll
    for (int u = 0; u < IN_FLIGHT; u++)
        column[u] = first_column + q[u] * nz_block_size(b), sum[u] = make<T>(0);
#pragma unroll 1
    for (int left = a.cols; left > 0; left -= DEPTH) {
        S x[DEPTH] = {}, y[DEPTH][IN_FLIGHT] = {};
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            if (k < left)
                x[k] = *row;
            row += across;
#pragma unroll
            for (int u = 0; u < IN_FLIGHT; column[u++] += down)
                if (k < left)
                    y[k][u] = *column[u];
        }
#pragma unroll
        for (int n = 0; n < DEPTH * IN_FLIGHT; n++)
            sum[n % IN_FLIGHT] +=
                conjugate_if(terms.a.conjugate, loaded(x[n / IN_FLIGHT])) *
                conjugate_if(terms.b.conjugate, loaded(y[n / IN_FLIGHT][n % IN_FLIGHT]));
    }
}

template <typename S, typename T>
DEVICE void add_products(const nz_terms &terms, int64_t set, const cell_range &cells,
                         const lane_role &role, window<T> *own)
{
    const nz_rows &a = terms.a.rows, &b = terms.b.rows;
    const S *left =
        (const S *)terms.a.values + set * terms.a.batch_stride + nz_in_block(a.blocks, role.i, 0);
    const S *right =
        (const S *)terms.b.values + set * terms.b.batch_stride + nz_in_block(b.blocks, 0, role.j);
    const int64_t end = a.csr.start[cells.row + 1];
    for (int64_t first = a.csr.start[cells.row]; first < end; first += WARP) {
        scaled_run<T> run = {};
        if (first + lane_index() < end)
            run = run_of(b.csr, a.csr.col[first + lane_index()], cells, own->col, T{});
        for (unsigned waiting = __ballot_sync(ALL_LANES, run.count > 0); waiting;
             waiting &= waiting - 1) {
            const int owner = __ffs(waiting) - 1;
            const S *row = left + (first + owner) * nz_block_size(a.blocks);
            add_run(own, cells.count, role, b.csr.col, shuffle(run.begin, owner),
                    shuffle(run.count, owner),
                    [&](const int64_t *q, T *sum) { multiply_blocks(terms, row, right, q, sum); });
        }
    }
}

template <typename S, typename T>
DEVICE void multiply_window(const product_job &job, int64_t set, const cell_range &cells,
                            const lane_role &role, window<T> *own)
{
    const nz_terms &terms = job.terms;
    const int64_t size = nz_block_size(job.c.rows.blocks);
    const int sums = cells.count * role.scalars;
    auto own_scalar = [&](const nz_sparse_view &m) {
        return (S *)m.values + set * m.batch_stride + nz_in_block(m.rows.blocks, role.i, role.j);
    };
    for (int k = lane_index(); k < cells.count; k += WARP)
        own->col[k] = job.c.rows.csr.col[cells.begin + k];
    for (int k = lane_index(); k < sums; k += WARP)
        own->sums[k] = make<T>(0);
    __syncwarp();
    add_products<S>(terms, set, cells, role, own);
    T alpha = coefficient<T>(terms.alpha);
    const bool adds = nz_reads_addend(&terms);
    if (adds) {
        for (int k = lane_index(); k < sums; k += WARP)
            own->sums[k] = alpha * own->sums[k];
        __syncwarp();
        const nz_csr &d = terms.d.rows.csr;
        const scaled_run<T> run = run_of(d, cells.row, cells, own->col, coefficient<T>(terms.beta));
        add_run(own, cells.count, role, d.col, run.begin, run.count, [&](const int64_t *q, T *sum) {
#pragma unroll
            for (int u = 0; u < IN_FLIGHT; u++)
                sum[u] = run.factor * loaded(own_scalar(terms.d)[q[u] * size]);
        });
    }
    for (int k = role.member; role.active && k < cells.count; k += role.abreast) {
        const T sum = own->sums[k * role.scalars + role.e];
        own_scalar(job.c)[(cells.begin + k) * size] = stored<S>(adds ? sum : alpha * sum);
    }
    __syncwarp();
}

template <typename S>
static __global__ void __launch_bounds__(THREADS, 5)
    multiply_block_rows(const __grid_constant__ product_job job, unsigned shares)
{
    typedef computed_in<S> T;
    __shared__ window<T> windows[THREADS / WARP];
    const int64_t warp = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / WARP, item = warp / shares;
    const lane_role role = role_in(job.c.rows.blocks, (warp - item * shares) * WARP);
    const int room = min((int)(SUM_BYTES / sizeof(T)) / role.scalars, (int)MOST_CELLS);
    const cell_range all = cells_of<WARP>(job, item);
    for (int first = 0; grid_layer() < job.c.batch && first < all.count; first += room) {
        const cell_range cells = {all.row, min(all.count - first, room), all.begin + first,
                                  all.whole && all.count <= room};
        multiply_window<S>(job, grid_layer(), cells, role, &windows[threadIdx.x / WARP]);
    }
}

nz_status nz_cuda_block_product(nz_context *ctx, const product_job *job, int64_t items, int)
{
    const int64_t shares = nz_ceil_div(nz_block_size(job->c.rows.blocks), WARP);
    const launch_shape shape = {nz_ceil_div(items * shares, THREADS / WARP), THREADS};
    return launch(ctx, STORED_INSTANCE(multiply_block_rows, job->c.type),
                  in_layers(shape, job->c.batch), *job, (unsigned)shares);
}
