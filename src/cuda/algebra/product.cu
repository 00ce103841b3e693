/* The values of a sparse product. A team takes one row of B at a time, whose columns differ, so the
 * sums need no atomic operations and their order is fixed. */
#include "cuda/algebra/cell_index.cuh"
#include "cuda/stored.cuh"

enum { THREADS = 128, IN_FLIGHT = 4 };

struct product_job {
    nz_terms terms;
    nz_sparse_view c;
    product_plan plan;
    bool by_pieces; /* or the short rows */
};

/* Some consecutive entries of B, and what they are multiplied by. */
template <typename T>
struct scaled_run {
    int64_t begin;
    int32_t count;
    T factor;
};

/* As many of a run's entries as a team takes at once. */
template <typename T>
struct alignas(16) step {
    uint64_t entries; /* the first, with their number in the top byte */
    T factor;
};

/* The padding puts the teams of a warp into different banks. */
template <typename T, int TEAM>
struct accumulator {
    step<T> steps[TEAM];
    T sums[CELLS_PER_LANE * TEAM];
    cell_index<TEAM> index;
    char padding[TEAM < WARP ? 32 : 16];
};

/* The cells of C that a team works on. */
struct cell_range {
    int32_t row, count;
    int64_t begin;
    bool whole;
};

template <int TEAM>
DEVICE cell_range cells_of(const product_job &job, int64_t item)
{
    const nz_csr &c = job.c.rows.csr;
    cell_range cells = {};
    if (item < (job.by_pieces ? job.plan.piece_count : c.rows)) {
        row_piece piece = job.by_pieces ? job.plan.pieces[item] : row_piece{(int32_t)item, 0};
        int64_t start = c.start[piece.row];
        int32_t length = (int32_t)(c.start[piece.row + 1] - start);
        int32_t count = min(length - piece.first, CELLS_PER_LANE * TEAM);
        if (job.by_pieces || length <= job.plan.short_cells)
            cells = {piece.row, count, start + piece.first, count == length};
    }
    return cells;
}

/* The entries of row k that fall among the cells, whose columns are `col`. */
template <typename T>
DEVICE scaled_run<T> run_of(const nz_csr &b, int32_t k, const cell_range &cells, const int32_t *col,
                            T factor)
{
    int64_t start = b.start[k];
    int32_t begin = 0, end = (int32_t)(b.start[k + 1] - start);
    if (!cells.whole && end > 0) { /* two searches side by side */
        const int32_t *row = b.col + start, low = col[0], high = col[cells.count - 1];
        int32_t span = end;
        for (end = 0; span > 1; span -= span / 2) {
            begin += row[begin + span / 2 - 1] < low ? span / 2 : 0;
            end += row[end + span / 2 - 1] <= high ? span / 2 : 0;
        }
        begin += row[begin] < low;
        end += row[end] <= high;
    }
    return {start + begin, end - begin, factor};
}

template <typename S, typename T, int TEAM>
DEVICE void add_steps(accumulator<T, TEAM> *acc, const step<T> *steps, look_up how,
                      const nz_sparse_view &b, const S *values)
{
    int member = team_member<TEAM>(), cell[IN_FLIGHT];
    const int32_t *own_col = b.rows.csr.col + member;
    const S *own_value = values + member;
    int32_t col[IN_FLIGHT];
    S value[IN_FLIGHT];
    T factor[IN_FLIGHT];
#pragma unroll
    for (int u = 0; u < IN_FLIGHT; u++) {
        step<T> own = steps[u];
        bool active = member < (int)(own.entries >> 56);
        uint64_t first = own.entries << 8 >> 8;
        col[u] = active ? own_col[first] : -1;
        value[u] = active ? own_value[first] : S{};
        factor[u] = own.factor;
    }
    find_cells<IN_FLIGHT>(&acc->index, how, col, cell);
#pragma unroll
    for (int u = 0; u < IN_FLIGHT; u++) {
        if (col[u] >= 0)
            acc->sums[cell[u]] += factor[u] * conjugate_if(b.conjugate, loaded(value[u]));
        __syncwarp();
    }
}

/* Adds the runs that the members bring, in the members' order. */
template <typename S, typename T, int TEAM>
DEVICE void add_runs(accumulator<T, TEAM> *acc, look_up how, scaled_run<T> own,
                     const nz_sparse_view &b, const S *values)
{
    int member = team_member<TEAM>();
    running_sum steps = team_scan<TEAM>((own.count + TEAM - 1) / TEAM);
    for (int most = __reduce_max_sync(ALL_LANES, steps.total); most > 0; most -= TEAM) {
#pragma unroll 1
        for (; own.count > 0 && steps.before < TEAM; own.begin += TEAM, own.count -= TEAM)
            acc->steps[steps.before++] = {own.begin | (uint64_t)min(own.count, TEAM) << 56,
                                          own.factor};
        if (member >= steps.total)
            acc->steps[member].entries = 0;
        __syncwarp();
#pragma unroll 1
        for (int first = 0; first < min(most, TEAM); first += IN_FLIGHT)
            add_steps(acc, acc->steps + first, how, b, values);
        steps = {steps.before - TEAM, steps.total - TEAM};
    }
}

template <typename S, int TEAM>
static __global__ void __launch_bounds__(THREADS)
    multiply_rows(const __grid_constant__ product_job job)
{
    typedef computed_in<S> T;
    __shared__ accumulator<T, TEAM> accumulators[THREADS / TEAM];
    accumulator<T, TEAM> *acc = &accumulators[threadIdx.x / TEAM];
    const nz_terms &terms = job.terms;
    int member = team_member<TEAM>();
    unsigned block = job.c.batch > 1 ? blockIdx.x / (unsigned)job.c.batch : blockIdx.x;
    unsigned set = blockIdx.x - block * (unsigned)job.c.batch;
    auto values_of = [=](const nz_sparse_view &m) { return (S *)m.values + set * m.batch_stride; };

    cell_range cells = cells_of<TEAM>(job, (int64_t)block * (THREADS / TEAM) + threadIdx.x / TEAM);
    const nz_csr &a = terms.a.rows.csr;
    int64_t p = a.start[cells.row] + member, end = cells.count ? a.start[cells.row + 1] : 0;
    const int32_t *col = job.c.rows.csr.col + cells.begin;
    if (!__any_sync(ALL_LANES, cells.count > 0))
        return;
#pragma unroll 1
    for (int k = member; k < cells.count; k += TEAM)
        acc->sums[k] = make<T>(0);
    look_up how = index_cells(&acc->index, col, cells.count);
    for (; __any_sync(ALL_LANES, p < end); p += TEAM) {
        scaled_run<T> own = {};
        if (p < end)
            own = run_of(terms.b.rows.csr, a.col[p], cells, col,
                         conjugate_if(terms.a.conjugate, loaded(values_of(terms.a)[p])));
        add_runs(acc, how, own, terms.b, values_of(terms.b));
    }

    T alpha = coefficient<T>(terms.alpha);
    bool adds = nz_reads_addend(&terms);
    if (adds) {
#pragma unroll 1
        for (int k = member; k < cells.count; k += TEAM)
            acc->sums[k] = alpha * acc->sums[k];
        scaled_run<T> own = {};
        if (member == 0 && cells.count)
            own = run_of(terms.d.rows.csr, cells.row, cells, col, coefficient<T>(terms.beta));
        add_runs(acc, how, own, terms.d, values_of(terms.d));
    }
#pragma unroll 1
    for (int k = member; k < cells.count; k += TEAM)
        values_of(job.c)[cells.begin + k] = stored<S>(adds ? acc->sums[k] : alpha * acc->sums[k]);
}

template <typename S>
static nz_status multiply(nz_context *ctx, const product_job *job, int64_t items, int team)
{
    launch_shape shape = {nz_ceil_div(items, THREADS / team) * job->c.batch, THREADS};
    return launch(ctx, team == WARP ? multiply_rows<S, WARP> : multiply_rows<S, SMALL_TEAM>, shape,
                  *job);
}

static nz_status compute(nz_context *ctx, const nz_terms *terms, const void *plan,
                         const nz_sparse_view *c)
{
    auto run = STORED_INSTANCE(multiply, c->type);
    product_job job = {*terms, *c, *(const product_plan *)plan, true};
    RETURN_IF_FAILED(run(ctx, &job, job.plan.piece_count, WARP));
    job.by_pieces = false;
    return run(ctx, &job, c->rows.csr.rows, job.plan.team);
}

extern "C" const nz_algebra_ops nz_cuda_sparse_product = {nz_cuda_product_structure, compute};
