/* The forward and backward sweeps, as tasks on strips that wait for one another inside a launch.
 *
 * All arithmetic is products, since the diagonal tiles are inverted. They run on the tensor cores
 * even for one column: the sweeps are bound by reading the factor, so eight columns cost no more,
 * and the sums across lanes come free. A task takes one group of eight columns. */
#include "cuda/engine/tasks.cuh"

/* A front's counters, for one group of columns. */
struct progress {
    int arrived;  /* border strips of its children, forward */
    int forward;  /* its block columns, from the first */
    int backward; /* its block columns, from the last */
};

template <typename T>
struct solve_job {
    gpu_plan plan;
    gpu_coupling coupling;
    bool transposed;
    int width, groups;
    T *x;
    T *carry; /* what fronts subtract from their borders' rows of the right-hand side */
    progress *counters;
    const gpu_task *tasks;
    int task_count;
    int *tickets;
};

/* One group of columns of a row-major matrix; `index`, unless NULL, picks its rows. */
template <typename T>
struct columns {
    T *values;
    int stride, width;
    const int32_t *index;

    __device__ T &operator()(int64_t row, int col) const
    {
        return values[row * stride + col];
    }
};

/* A task's view of the job. */
template <typename T>
struct sweep {
    columns<T> x, carry;
    columns<T> held; /* a strip's rows, in shared memory */
    progress *counters;
    int side;
    bool conjugated;
};

/* A tile of the factor or its transpose. */
template <typename T>
struct operand {
    const T *values;
    int row_stride, col_stride, rows, depth;
};

template <typename T>
DEVICE operand<T> tile_of(const gpu_plan &plan, int side, const gpu_strip &row,
                          const gpu_strip &col, bool transposed)
{
    const T *values = strip_column<T>(plan, side, row, col.first_slot);
    return transposed ? operand<T>{values, row.ld, 1, col.rows, row.rows}
                      : operand<T>{values, 1, row.ld, row.rows, col.rows};
}

/* The block starts to bring `count` scalars into the L2 cache. */
template <typename T>
DEVICE void prefetch(const T *values, int count)
{
    enum { LINE = 128 / sizeof(T) };
    for (int i = threadIdx.x * LINE; i < count; i += blockDim.x * LINE)
        prefetch_line(values + i);
}

/* The block visits a strip's rows of a group of columns. */
#define FOR_EACH_VALUE(row, rows, col, width)                                                      \
    for (int shift_ = 32 - __clz((width)-1), i_ = threadIdx.x; i_ >> shift_ < (rows);              \
         i_ += blockDim.x)                                                                         \
        if (int row = i_ >> shift_, col = i_ - (row << shift_); col < (width))

/* sum += 16 rows of a, from `first_row`, times b. The factor is on its way before the warp waits
 * for b, which is ready once *counter >= least; `known` remembers how far that has come. */
template <typename T, int STEPS>
DEVICE void multiply(T sum[4], operand<T> a, int first_row, bool conjugated, columns<T> b,
                     const int *counter = NULL, int least = 0, int *known = NULL)
{
#pragma unroll 1
    for (int first = 0; first < a.depth; first += 8 * STEPS) {
        T left[STEPS][4], right[STEPS][2];
        int b_rows[STEPS][2];
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int row = first_row + a_row(i), k = first + 8 * step + a_col(i);
                left[step][i] = row < a.rows && k < a.depth
                                    ? a.values[row * a.row_stride + k * a.col_stride]
                                    : T{};
            }
#pragma unroll
            for (int i = 0; i < 2; i++) {
                int k = first + 8 * step + b_row(i);
                b_rows[step][i] = k >= a.depth || b_col() >= b.width ? -1
                                  : b.index                          ? b.index[k]
                                                                     : k;
            }
        }
        if (known && *known < least)
            *known = wait_for(counter, least);
#pragma unroll
        for (int i = 0; i < 2 * STEPS; i++)
            right[i / 2][i % 2] =
                b_rows[i / 2][i % 2] >= 0 ? b(b_rows[i / 2][i % 2], b_col()) : T{};
        __syncwarp();
#pragma unroll
        for (int step = 0; step < STEPS; step++) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                left[step][i] = conjugate_if(conjugated, left[step][i]);
            mma(sum, left[step], right[step]);
        }
    }
}

template <typename T>
DEVICE columns<T> from_row(columns<T> c, int64_t row)
{
    return {&c(row, 0), c.stride, c.width, NULL};
}

/* Each warp takes 16 of a strip's rows at a time. */
#define FOR_EACH_WARP_ROWS(first, rows)                                                            \
    for (int first = 16 * warp_index(); first < (rows); first += 16 * WARPS)

/* Visits this lane's share of a sum. */
#define FOR_EACH_SUM(i, first, row, rows, col, width)                                              \
    _Pragma("unroll") for (int i = 0; i < 4;                                                       \
                           i++) if (int row = (first) + c_row(i), col = c_col(i);                  \
                                    row < (rows) && col < (width))

template <typename T, int WARPS>
constexpr int steps_in_flight = WARPS == 1      ? 2
                                : sizeof(T) > 8 ? 4
                                                : 8;

/* Ends a task on a block column: x = G * held, or G^T * held. */
template <typename T, int WARPS>
DEVICE void apply_inverse(const gpu_plan &plan, const sweep<T> &s, const gpu_front &front,
                          const gpu_strip &strip, bool backward)
{
    columns<T> x = from_row(s.x, front.first_pivot + strip.first_slot);
    __syncthreads();
    FOR_EACH_WARP_ROWS (first, strip.rows) {
        T sum[4] = {};
        multiply<T, steps_in_flight<T, WARPS>>(
            sum, tile_of<T>(plan, s.side, strip, strip, backward), first, s.conjugated, s.held);
        FOR_EACH_SUM (i, first, row, strip.rows, col, x.width)
            x(row, col) = sum[i];
    }
}

/* A row of the right-hand side, less what the stages that are solved already contribute. */
template <typename T>
DEVICE T right_hand_side(const gpu_coupling &coupling, columns<T> x, int position, int col)
{
    T value = x(position, col);
    if (coupling.start)
        for (int64_t e = coupling.start[position]; e < coupling.start[position + 1]; e++)
            value -= ((const T *)coupling.values)[e] * x(coupling.index[e], col);
    return value;
}

/* Adds the children's carries to the held rows of strip i, in a fixed order. */
template <typename T>
DEVICE void gather_children(const gpu_plan &plan, const sweep<T> &s, const gpu_front &front, int i,
                            int first_slot, const int *arrived)
{
    for (int first = 0; first < front.children; first += WARP) {
        gpu_child child =
            plan.children[front.first_child + min(first + lane_index(), front.children - 1)];
        row_range rows = rows_in_strips(plan, child, i, i);
        bool reaches = first + lane_index() < front.children && rows.count > 0;
        if (first == 0)
            block_wait_for(arrived, front.child_strips);
        for (unsigned left = __ballot_sync(ALL_LANES, reaches); left; left &= left - 1) {
            int lane = __ffs((int)left) - 1, count = shuffle(rows.count, lane);
            const int32_t *slot = plan.border_slot + shuffle(child.first_border + rows.begin, lane);
            columns<T> carry = from_row(s.carry, shuffle(child.carry + rows.begin, lane));
            FOR_EACH_VALUE (row, count, col, carry.width)
                s.held(slot[row] - first_slot, col) += carry(row, col);
            __syncthreads();
        }
    }
    if (front.children == 0)
        __syncthreads();
}

template <typename T, int WARPS>
DEVICE void forward_strip(const solve_job<T> &job, const sweep<T> &s, int f, const gpu_front &front,
                          int i, int known)
{
    const gpu_plan &plan = job.plan;
    const gpu_strip *strips = plan.strips + front.first_strip, strip = strips[i];
    bool is_border = i >= front.blocks;
    FOR_EACH_VALUE (row, strip.rows, col, s.x.width)
        s.held(row, col) = is_border
                               ? T{}
                               : right_hand_side(job.coupling, s.x,
                                                 front.first_pivot + strip.first_slot + row, col);
    gather_children(plan, s, front, i, strip.first_slot, &s.counters[f].arrived);

    columns<T> result =
        is_border ? from_row(s.carry, front.carry + strip.first_slot - front.pivots) : s.held;
    FOR_EACH_WARP_ROWS (first, i > 0 ? strip.rows : 0) {
        T sum[4] = {};
        for (int j = 0; j < min(i, front.blocks); j++)
            multiply<T, steps_in_flight<T, WARPS>>(
                sum, tile_of<T>(plan, s.side, strip, strips[j], false), first, s.conjugated,
                from_row(s.x, front.first_pivot + strips[j].first_slot), &s.counters[f].forward,
                j + 1, &known);
        FOR_EACH_SUM (k, first, row, strip.rows, col, s.x.width)
            result(row, col) = s.held(row, col) - sum[k];
    }
    if (!is_border)
        apply_inverse<T, WARPS>(plan, s, front, strip, false);
}

/* A task has one strip, or all of its front's. */
template <typename T, int WARPS>
DEVICE void forward(const solve_job<T> &job, const sweep<T> &s, const gpu_task &task,
                    const gpu_front &front)
{
    const gpu_strip *strips = job.plan.strips + front.first_strip;
    const T *end = strip_column<T>(job.plan, s.side, strips[task.col + 1], 0);
    int count =
        (int)min(strips[task.col + 1].offset - strips[task.row].offset, (int64_t)2 * TILE * TILE);
    prefetch(end - count, count);

    for (int i = task.row; i <= task.col; i++) {
        forward_strip<T, WARPS>(job, s, task.front, front, i,
                                task.row < task.col ? front.blocks : 0);
        __syncthreads();
    }
    if (threadIdx.x > 0)
        return;
    if (task.col >= front.blocks)
        raise_counter(&s.counters[front.parent].arrived,
                      task.col + 1 - max(task.row, front.blocks));
    else
        raise_counter(&s.counters[task.front].forward, task.col + 1 - task.row);
}

template <typename T, int WARPS>
DEVICE void backward(const solve_job<T> &job, const sweep<T> &s, const gpu_task &task,
                     const gpu_front &front)
{
    const gpu_plan &plan = job.plan;
    const gpu_strip *strips = plan.strips + front.first_strip, strip = strips[task.col];
    int position = front.first_pivot + strip.first_slot;
    for (int i = task.col; i < min(front.strips, task.col + 4); i++)
        prefetch(strip_column<T>(plan, s.side, strips[i], strip.first_slot),
                 strips[i].ld * strip.rows);
    progress *own = &s.counters[task.front];
    if (front.parent < 0)
        block_wait_for(&own->forward, front.blocks);
    else
        block_wait_for(&s.counters[front.parent].backward, front.parent_blocks);

    int known = 0;
    FOR_EACH_WARP_ROWS (first, strip.rows) {
        T sum[4] = {};
        FOR_EACH_SUM (k, first, row, strip.rows, col, s.x.width)
            s.held(row, col) =
                s.x(position + row, col) * reciprocal(((const T *)plan.pivots)[position + row]);
        for (int i = front.strips - 1; i > task.col; i--) {
            columns<T> solved = s.x;
            if (i >= front.blocks)
                solved.index =
                    plan.border + front.first_border + strips[i].first_slot - front.pivots;
            else
                solved = from_row(s.x, front.first_pivot + strips[i].first_slot);
            multiply<T, steps_in_flight<T, WARPS>>(
                sum, tile_of<T>(plan, s.side, strips[i], strip, true), first, s.conjugated, solved,
                &own->backward, front.blocks - i, &known);
        }
        FOR_EACH_SUM (k, first, row, strip.rows, col, s.x.width)
            s.held(row, col) -= sum[k];
    }
    apply_inverse<T, WARPS>(plan, s, front, strip, true);
    block_raise(&own->backward, 1);
}

/* How many blocks a processor has registers for. */
template <typename T, int WARPS>
constexpr int resident_blocks = (WARPS == 1 ? 24 : 3) / (sizeof(T) > 8 && WARPS == 1 ? 2 : 1);

template <typename T, int WARPS>
static __global__ void __launch_bounds__(WARPS *WARP, resident_blocks<T, WARPS>)
    sweep_tasks(const __grid_constant__ solve_job<T> job)
{
    __shared__ T held[TILE * GROUP_WIDTH];
    for (int ticket; (ticket = take_ticket(job.tickets)) < job.task_count * job.groups;) {
        gpu_task task = job.tasks[ticket / job.groups];
        gpu_front front = job.plan.fronts[task.front];
        int group = ticket % job.groups, first = group * GROUP_WIDTH,
            width = min(job.width - first, (int)GROUP_WIDTH);
        int side = task.side ^ job.transposed;
        sweep<T> s = {
            {job.x + first, job.width, width, NULL},
            {job.carry + first, job.width, width, NULL},
            {held, width, width, NULL},
            job.counters + (int64_t)group * job.plan.front_count,
            side,
            side == 1 && is_hermitian(job.plan.kind),
        };
        if (task.side == 0)
            forward<T, WARPS>(job, s, task, front);
        else
            backward<T, WARPS>(job, s, task, front);
    }
}

/* The workspace holds a ticket counter for each launch, the fronts' counters, then the carries. */
static size_t counter_bytes(const nz_factors *factors, int width)
{
    int64_t fronts = nz_ceil_div(width, GROUP_WIDTH) * factors->plan.front_count;
    return nz_round_up(factors->stages * SOLVE_LAUNCHES * sizeof(int) + fronts * sizeof(progress),
                       256);
}

size_t nz_cuda_solve_bytes(const nz_context *, const nz_factors *factors, int width)
{
    return counter_bytes(factors, width) +
           factors->carry_rows * width * nz_type_size(factors->type);
}

template <typename T, int WARPS>
static nz_status launch_sweep(nz_context *ctx, const solve_job<T> &job)
{
    int64_t resident = (int64_t)session_of(ctx)->processors * resident_blocks<T, WARPS>;
    return launch(ctx, sweep_tasks<T, WARPS>,
                  {NZ_MIN((int64_t)job.task_count * job.groups, resident), WARPS * WARP}, job);
}

template <typename T>
static nz_status solve(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                       int width, void *workspace)
{
    solve_job<T> job = {};
    job.plan = factors->plan;
    job.coupling = factors->plan.coupling[transposed];
    job.transposed = transposed;
    job.width = width;
    job.groups = (int)nz_ceil_div(width, GROUP_WIDTH);
    job.x = (T *)x;
    job.carry = (T *)((char *)workspace + counter_bytes(factors, width));
    job.tickets = (int *)workspace;
    job.counters = (progress *)(job.tickets + factors->stages * SOLVE_LAUNCHES);

    RETURN_IF_FAILED(ctx->backend->zero(ctx, workspace, counter_bytes(factors, width)));
    for (int k = 0; k < factors->stages; k++) {
        int stage = transposed ? factors->stages - 1 - k : k;
        for (int i = 0; i < SOLVE_LAUNCHES; i++, job.tickets++) {
            gpu_launch part = factors->solve_launches[stage * SOLVE_LAUNCHES + i];
            job.tasks = factors->plan.tasks + part.first_task;
            job.task_count = (int)part.tasks;
            RETURN_IF_FAILED((part.by_warps ? launch_sweep<T, 1> : launch_sweep<T, 4>)(ctx, job));
        }
    }
    return NZ_OK;
}

nz_status nz_cuda_solve(nz_context *ctx, const nz_factors *factors, bool transposed, void *x,
                        int width, void *workspace)
{
    return INSTANCE(solve, factors->type)(ctx, factors, transposed, x, width, workspace);
}
