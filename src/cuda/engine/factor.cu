/* The factorization: in each phase, one launch for the subtrees of small fronts and one for the
 * rest.
 *
 * A large front is factored left-looking, by tiles. A task assembles its tile, subtracts the
 * products of the columns to its left as they become ready, finishes it, and writes it once. */
#include "cuda/engine/assemble.cuh"
#include "cuda/engine/eliminate.cuh"
#include "cuda/engine/product.cuh"

template <typename T>
struct factor_job {
    gpu_plan plan;
    const T *values;
    int64_t entry_count, counter_count, coupling_count;
    const uint8_t *skip;
    pivot_rule<T> rule;
    const gpu_task *tasks;
    int task_count, first_ticket;
};

template <typename T, int SIZE>
struct diagonal_memory {
    tile<T, SIZE> x;
    elimination<T, SIZE> e;
};

template <typename T>
union block_memory {
    diagonal_memory<T, TILE> diagonal;
    pipeline<T> pipe;
};

/* The counters are the tickets, which run on from launch to launch, then those of `arrived` and
 * `ready_columns`. */
int64_t nz_cuda_factor_counters(const gpu_plan *plan)
{
    return 2 + plan->front_count + 2 * (int64_t)plan->strip_count;
}

DEVICE int *counters_of(const gpu_plan &plan)
{
    return of_member<int>(plan, plan.counters);
}

/* Counts the finished tasks that write the updates of a front's children; for -1, of the roots. */
DEVICE int *arrived(const gpu_plan &plan, int front)
{
    return counters_of(plan) + 2 + front;
}

/* Counts the finished columns of one side of a strip. */
DEVICE int *ready_columns(const gpu_plan &plan, const gpu_front &front, int strip, int side)
{
    return arrived(plan, plan.front_count) + 2 * (front.first_strip + strip) +
           stored_side(plan, side);
}

template <typename T>
DEVICE const T *values_of(const factor_job<T> &job)
{
    return job.values + grid_layer() * job.entry_count;
}

template <typename T>
DEVICE void report_multiplier(const factor_job<T> &job, real_of<T> largest)
{
    if (job.plan.kind == NZ_KIND_CHOLESKY)
        return;
    largest = warp_max(largest);
    if (lane_index() == 0)
        atomic_raise(&job.rule.reports[grid_layer()].max_multiplier, largest);
}

/* Stores D from `position` on, and reports on it. Whatever overflows reaches some pivot. */
template <typename T>
DEVICE void store_pivots(const factor_job<T> &job, const T *found, int position, int count,
                         real_of<T> largest)
{
    int i = threadIdx.x;
    T pivot = i < count ? found[i] : make<T>(1);
    if (i < count)
        pivots_of<T>(job.plan)[position + i] = pivot;
    int negative = __popc(__ballot_sync(ALL_LANES, job.plan.kind == NZ_KIND_LDLH && re(pivot) < 0));
    if (negative > 0 && lane_index() == 0)
        atomicAdd((unsigned long long *)&job.rule.reports[grid_layer()].negative,
                  (unsigned long long)negative);
    report_multiplier(job, max_or_nan(largest, 0 * abs1(pivot)));
}

/* Writes G, in the tile's original order of columns. Unless it is `full`, the tile has only what
 * lies below G's unit diagonal. */
template <typename T, int SIZE>
DEVICE void store_inverse(T *g, int ld, tile<T, SIZE> &x, const uint8_t *place, int size,
                          bool transposed, bool full)
{
    enum { BATCH = 4, ACROSS = tile<T, SIZE>::THREADS / SIZE };
    int row = threadIdx.x % SIZE;
    for (int first = threadIdx.x / SIZE; first < size && row < ld; first += BATCH * ACROSS) {
        T value[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int col = place[min(first + i * ACROSS, size - 1)];
            bool stored = row < size && (full || col < row);
            value[i] = !stored ? make<T>(col == row) : transposed ? x(col, row) : x(row, col);
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            if (first + i * ACROSS < size)
                g[(first + i * ACROSS) * ld + row] = value[i];
    }
}

/* Eliminates the pivots of `strip` in the assembled tile, and stores its G and D. */
template <typename T, int SIZE>
DEVICE void finish_diagonal(const factor_job<T> &job, diagonal_memory<T, SIZE> &memory,
                            const gpu_front &front, const gpu_strip &strip, int size)
{
    const gpu_plan &plan = job.plan;
    int position = front.first_pivot + strip.first_slot;
    real_of<T> largest = 0;
    bool full = eliminate(memory.x, memory.e, plan, position, {plan.kind, strip.rows, size},
                          job.rule, &largest);
    for (int side = 0; side <= stored_side(plan, 1); side++) {
        T *g = strip_column<T>(plan, side, strip, strip.first_slot);
        store_inverse(g, strip.ld, memory.x, memory.e.log.place[side], strip.rows, side == 1, full);
    }
    store_pivots(job, memory.e.pivots, position, strip.rows, largest);
}

/* Stores the border's rows and the update of a front that was eliminated in one tile. */
template <typename T, int SIZE>
DEVICE void store_border(const factor_job<T> &job, tile<T, SIZE> &x, const gpu_front &front)
{
    const gpu_plan &plan = job.plan;
    int k = front.pivots, border = front.border;
    for (int side = 0; side <= stored_side(plan, 1); side++) {
        T *panel = strip_column<T>(plan, side, plan.strips[front.first_strip + 1], 0);
        T *update = update_of<T>(plan, front.update, border, side);
        int row = threadIdx.x % SIZE, stride = side ? 1 : x.LD;
        const T *line = side ? &x(0, k + row) : &x(k + row, 0);
#pragma unroll 4
        for (int col = threadIdx.x / SIZE; row < border && col <= k + row; col += x.THREADS / SIZE)
            (col < k ? panel + col * border
                     : update + (col - k) * (2 * border - col + k - 1) / 2)[row] =
                line[col * stride];
    }
    team_raise(arrived(job.plan, front.parent));
}

DEVICE window window_of(const gpu_plan &plan, const gpu_front &front, const gpu_task &task)
{
    bool two_sided = plan.kind == NZ_KIND_LU;
    if (task.row == WHOLE_FRONT)
        return {0, 0, 0, 0, front.pivots + front.border, 0, two_sided};
    const gpu_strip &row = plan.strips[front.first_strip + task.row],
                    &col = plan.strips[front.first_strip + task.col];
    return {task.row,
            task.col,
            row.first_slot,
            col.first_slot,
            row.rows,
            task.side,
            two_sided && task.row == task.col && task.col < front.blocks};
}

/* Takes the assembled tile into registers, and subtracts the block columns to its left. */
template <typename T>
DEVICE void look_left(accumulator<T> &sum, const factor_job<T> &job, block_memory<T> &memory,
                      const gpu_front &front, const window &w)
{
    const gpu_plan &plan = job.plan;
    const gpu_strip &row = plan.strips[front.first_strip + w.row_strip],
                    &col = plan.strips[front.first_strip + w.col_strip];
    strip_view<T> left = {strip_column<T>(plan, w.side, row, 0), row.ld};
    strip_view<T> right = {strip_column<T>(plan, !w.side, col, 0), col.ld};
    bool above_diagonal =
        w.row_strip == w.col_strip && !w.both_sides && fragment_col(0) > fragment_row(0);
    bool needed = fragment_row(0) < row.rows && fragment_col(0) < col.rows && !above_diagonal;

    FOR_EACH_HELD (m, n, i, r, c)
        sum.at[m][n][i] = memory.diagonal.x(r, c);
    for (int done = 0, end = min(w.first_col, front.pivots); done < end;) {
        int ready = 0;
        if (threadIdx.x < 2) {
            int i = threadIdx.x;
            ready =
                wait_for(ready_columns(job.plan, front, i ? w.col_strip : w.row_strip, w.side ^ i),
                         done + 1);
        }
        ready = min(end, from_first_thread(min(ready, shuffle(ready, 1))));
        subtract_product(sum, memory.pipe, left, right, pivots_of<T>(plan) + front.first_pivot,
                         nz_is_hermitian(plan.kind), done, ready, needed);
        done = ready;
    }
}

template <typename T>
DEVICE void store_update(const factor_job<T> &job, const accumulator<T> &sum,
                         const gpu_front &front, const window &w)
{
    T *update = update_of<T>(job.plan, front.update, front.border, w.side);
    int first_row = w.first_row - front.pivots, first_col = w.first_col - front.pivots;
    FOR_EACH_HELD (m, n, i, r, c)
        if (r < w.rows && first_row + r >= first_col + c)
            update[packed_column(front.border, first_col + c) + first_row + r] = sum.at[m][n][i];
    team_raise(arrived(job.plan, front.parent));
}

/* A tile below the diagonal becomes x * G^T / D, with the other side's G. */
template <typename T>
DEVICE void finish_panel(const factor_job<T> &job, diagonal_memory<T, TILE> &memory,
                         const gpu_front &front, const window &w)
{
    const gpu_plan &plan = job.plan;
    const gpu_strip row = plan.strips[front.first_strip + w.row_strip],
                    col = plan.strips[front.first_strip + w.col_strip];
    tile<T, TILE> &g = memory.x;
    int first_row = 16 * warp_index();
    fragments<T, TILE> x =
        load_fragments<T, TILE>({memory.x.values, 1, g.LD, TILE, TILE}, first_row, 0);
    team_wait_for(ready_columns(job.plan, front, w.col_strip, !w.side), w.first_col + col.rows);
    copy_columns<T, TILE>(g.values, {strip_column<T>(plan, !w.side, col, w.first_col), col.ld}, 0,
                          col.rows);
    close_copy_group();
    if (int c = threadIdx.x; c < col.rows)
        memory.e.pivots[c] =
            quick_reciprocal(pivots_of<T>(plan)[front.first_pivot + w.first_col + c]);
    wait_for_copies<0>();
    __syncthreads();

    T *panel = strip_column<T>(plan, w.side, row, w.first_col);
    real_of<T> largest = 0;
    for (int first = 0; first < col.rows && first_row < row.ld; first += 16) {
        T sum[2][4] = {};
        multiply_by_rows(sum, x, g, first, col.rows, nz_is_hermitian(plan.kind));
#pragma unroll
        for (int k = 0; k < 8; k++) {
            int r = first_row + c_row(k % 4), c = first + k / 4 * 8 + c_col(k % 4);
            if (r < row.ld && c < col.rows) {
                T value = sum[k / 4][k % 4] * memory.e.pivots[c];
                panel[c * row.ld + r] = value;
                largest = max(largest, abs1(value));
            }
        }
    }
    team_raise(ready_columns(job.plan, front, w.row_strip, w.side), col.rows);
    if (w.side == 0)
        report_multiplier(job, largest);
}

template <typename T>
DEVICE void run_block_task(const factor_job<T> &job, block_memory<T> &memory, const gpu_task &task,
                           const gpu_front &front)
{
    window w = window_of(job.plan, front, task);
    assemble(memory.diagonal.x, job.plan, values_of(job), front, w, arrived(job.plan, task.front));
    if (w.col_strip > 0) {
        accumulator<T> sum;
        look_left(sum, job, memory, front, w);
        if (w.col_strip >= front.blocks)
            return store_update(job, sum, front, w);
        __syncthreads();
        FOR_EACH_HELD (m, n, i, r, c)
            memory.diagonal.x(r, c) = sum.at[m][n][i];
        __syncthreads();
    }
    if (w.row_strip != w.col_strip)
        return finish_panel(job, memory.diagonal, front, w);

    gpu_strip strip = job.plan.strips[front.first_strip + w.row_strip];
    finish_diagonal(job, memory.diagonal, front, strip, w.rows);
    if (w.rows > strip.rows)
        return store_border(job, memory.diagonal.x, front);
    __syncthreads();
    if ((int)threadIdx.x <= stored_side(job.plan, 1))
        raise_counter(ready_columns(job.plan, front, w.row_strip, threadIdx.x), strip.rows);
}

/* How many warps a processor has registers for. */
template <typename T>
constexpr int resident_warps = sizeof(T) > 8 ? 8 : 16;

template <typename T>
static __global__ void __launch_bounds__(4 * WARP, resident_warps<T> / 4)
    factor_by_blocks(const __grid_constant__ factor_job<T> job)
{
    block_memory<T> &memory = *(block_memory<T> *)dynamic_shared_memory();
    if (member_is_skipped(job.plan, job.skip))
        return;
    for (int ticket;
         (ticket = take_ticket(counters_of(job.plan)) - job.first_ticket) < job.task_count;) {
        gpu_task task = job.tasks[ticket];
        run_block_task(job, memory, task, job.plan.fronts[task.front]);
    }
}

template <typename T>
static __global__ void __launch_bounds__(WARP, resident_warps<T>)
    factor_by_warps(const __grid_constant__ factor_job<T> job)
{
    __shared__ diagonal_memory<T, WARP_TILE> memory;
    if (member_is_skipped(job.plan, job.skip))
        return;
    for (int ticket;
         (ticket = take_ticket(counters_of(job.plan)) - job.first_ticket) < job.task_count;) {
        gpu_task task = job.tasks[ticket];
        gpu_front front = job.plan.fronts[task.front];
        gpu_strip strip = job.plan.strips[front.first_strip];
        window w = window_of(job.plan, front, {task.front, WHOLE_FRONT, 0, 0});
        assemble(memory.x, job.plan, values_of(job), front, w, arrived(job.plan, task.front));
        finish_diagonal(job, memory, front, strip, w.rows);
        if (front.border > 0)
            store_border(job, memory.x, front);
    }
}

template <typename T>
static __global__ void prepare(const __grid_constant__ factor_job<T> job)
{
    const gpu_plan &plan = job.plan;
    if (member_is_skipped(plan, job.skip))
        return;
    FOR_EACH_ITEM (i, 1)
        job.rule.reports[grid_layer()] = {};
    FOR_EACH_ITEM (i, job.counter_count)
        counters_of(plan)[i] = 0;
    for (const gpu_coupling &coupling : plan.coupling)
        FOR_EACH_ITEM (e, job.coupling_count)
            of_member<T>(plan, coupling.values)[e] = values_of(job)[coupling.source[e]];
}

/* Subnormal pivots are unusable too, since their reciprocals overflow. */
template <typename T>
static pivot_rule<T> rule_for(nz_kind kind, const nz_pivoting *pivoting, nz_factor_report *reports)
{
    typedef real_of<T> R;
    double smallest = sizeof(R) == sizeof(float) ? FLT_MIN : DBL_MIN;
    if (kind == NZ_KIND_CHOLESKY)
        return {INFINITY, (R)smallest, 1, reports};
    return {pivoting->threshold > 0 ? (R)(1 / pivoting->threshold) : INFINITY,
            (R)fmax(pivoting->tiny, smallest), (R)pivoting->replacement, reports};
}

template <typename T>
static nz_status factor(nz_context *ctx, const nz_factors *factors, const void *values,
                        const nz_pivoting *pivoting, const uint8_t *skip, nz_factor_report *reports)
{
    const gpu_plan &plan = factors->plan;
    factor_job<T> job = {};
    job.plan = plan;
    job.values = (const T *)values;
    job.entry_count = factors->entry_count;
    job.counter_count = nz_cuda_factor_counters(&plan);
    job.coupling_count = factors->coupling_count;
    job.skip = skip;
    job.rule = rule_for<T>(plan.kind, pivoting, reports);

    launch_shape items = shape_for(ctx, NZ_MAX(job.counter_count, job.coupling_count));
    RETURN_IF_FAILED(launch(ctx, prepare<T>, in_layers(items, plan.members), job));
    int64_t warps = (int64_t)session_of(ctx)->processors * resident_warps<T>;
    for (int i = 0; i < 2 * factors->phases; i++) {
        gpu_launch part = factors->factor_launches[i];
        launch_shape shape = part.by_warps ? shape_for_tickets(plan, part.tasks, warps, WARP)
                                           : shape_for_tickets(plan, part.tasks, warps / 4,
                                                               4 * WARP, sizeof(block_memory<T>));
        job.tasks = plan.tasks + part.first_task;
        job.task_count = (int)part.tasks;
        RETURN_IF_FAILED(
            launch(ctx, part.by_warps ? factor_by_warps<T> : factor_by_blocks<T>, shape, job));
        job.first_ticket += (int)(part.tasks + shape.blocks); /* each block takes one too many */
    }
    return NZ_OK;
}

nz_status nz_cuda_factor(nz_context *ctx, const nz_factors *factors, const void *values,
                         const nz_pivoting *pivoting, const uint8_t *skip,
                         nz_factor_report *reports)
{
    return INSTANCE(factor, factors->type)(ctx, factors, values, pivoting, skip, reports);
}
