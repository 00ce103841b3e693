/* The pieces of a solve's tasks.
 *
 * All arithmetic is products, since the diagonal tiles are inverted. They run on the tensor cores
 * even for one column: the sweeps are bound by reading the factor, so eight columns cost no more,
 * and the sums across lanes come free. A task takes one group of eight columns. */
#pragma once

#include "cuda/engine/tile.cuh"

enum { BOTH_SIDES = -1 };

template <typename T>
struct solve_job {
    gpu_plan plan;
    bool transposed;
    int width, groups;
    int only_side; /* or BOTH_SIDES */
    T *x, *workspace;
    int64_t workspace_size; /* of one member */
    const uint8_t *skip;
    const gpu_task *tasks;
    int task_count;
    int *tickets; /* by member */
};

/* One group of columns of a row-major matrix. */
template <typename T>
struct columns {
    T *values;
    int stride, width;

    __device__ T &operator()(int64_t row, int col) const
    {
        return values[row * stride + col];
    }
};

template <typename T>
DEVICE columns<T> from_row(columns<T> c, int64_t row)
{
    return {&c(row, 0), c.stride, c.width};
}

/* A task's view of the job. */
template <typename T>
struct sweep {
    columns<T> x;      /* the right-hand side, and in the end the solution */
    columns<T> y;      /* after the forward sweep */
    columns<T> solved; /* the solution again, for tasks to wait on */
    columns<T> carry;  /* what fronts add to their borders' rows of the right-hand side */
    const gpu_coupling *coupling;
    int width, side;
    bool conjugated;

    __device__ columns<T> in_shared(T *values) const
    {
        return {values, width, width};
    }
};

template <typename T>
DEVICE sweep<T> sweep_of(const solve_job<T> &job, const gpu_task &task, int group)
{
    int first = group * GROUP_WIDTH, width = min(job.width - first, (int)GROUP_WIDTH);
    int side = task.side ^ job.transposed;
    columns<T> y = {job.workspace + grid_layer() * job.workspace_size + first, job.width, width},
               solved = from_row(y, job.plan.n);
    return {{job.x + (int64_t)grid_layer() * job.plan.n * job.width + first, job.width, width},
            y,
            solved,
            from_row(solved, job.plan.n + job.plan.outer),
            &job.plan.coupling[job.transposed],
            width,
            side,
            side == 1 && nz_is_hermitian(job.plan.kind)};
}

/* Shared memory: a task's rows of the right-hand side, and the values that a tile multiplies. */
template <typename T>
struct front_vectors {
    T *held, *known;
};

/* The block visits some rows of a group of columns. */
#define FOR_EACH_VALUE(row, rows, col, width)                                                      \
    for (int shift_ = 32 - __clz((width)-1), i_ = threadIdx.x; i_ >> shift_ < (rows);              \
         i_ += blockDim.x)                                                                         \
        if (int row = i_ >> shift_, col = i_ - (row << shift_); col < (width))

/* Each warp takes 16 rows at a time. */
#define FOR_EACH_WARP_ROWS(first, rows)                                                            \
    for (int first = 16 * warp_index(); first < (rows); first += (int)blockDim.x / WARP * 16)

/* Visits this lane's share of a sum. */
#define FOR_EACH_SUM(i, first, row, rows, col, width)                                              \
    _Pragma("unroll") for (int i = 0; i < 4;                                                       \
                           i++) if (int row = (first) + c_row(i), col = c_col(i);                  \
                                    row < (rows) && col < (width))

/* Stores a value that another task awaits. Any NaN is stored as the usual one. */
template <typename T>
DEVICE void hand_on(T *to, T value)
{
    real_of<T> parts[2] = {re(value), im(value)};
#pragma unroll
    for (int i = 0; i <= scalar<T>::is_complex; i++)
        store_relaxed((real_of<T> *)to + i, isnan(parts[i]) ? NAN : parts[i]);
}

DEVICE bool has_every_bit(double value)
{
    return __double_as_longlong(value) == -1;
}

DEVICE bool has_every_bit(float value)
{
    return __float_as_int(value) == -1;
}

template <typename T>
DEVICE T await(const T *from)
{
    const real_of<T> *parts = (const real_of<T> *)from;
    for (;;) {
        real_of<T> real = load_relaxed(parts),
                   imaginary = scalar<T>::is_complex ? load_relaxed(parts + 1) : 0;
        if (!has_every_bit(real) && !has_every_bit(imaginary))
            return make<T>(real, imaginary);
        keep_waiting();
    }
}

/* The block awaits some rows of `from`: those that `index` lists, or without one the first. */
template <typename T>
DEVICE void await_rows(columns<T> to, columns<T> from, const int32_t *index, int rows)
{
    FOR_EACH_VALUE (row, rows, col, to.width)
        to(row, col) = await(&from(index ? index[row] : row, col));
}

/* A tile of the factor, or its transpose. */
template <typename T>
DEVICE operand<T> tile_of(const gpu_plan &plan, int side, const gpu_strip &row,
                          const gpu_strip &col, bool transposed)
{
    const T *values = strip_column<T>(plan, side, row, col.first_slot);
    return transposed ? operand<T>{values, row.ld, 1, col.rows, row.rows}
                      : operand<T>{values, 1, row.ld, row.rows, col.rows};
}

/* sum += a * b, where b has `depth` rows in shared memory. */
template <typename T, int DEPTH>
DEVICE void apply_fragments(T sum[4], const fragments<T, DEPTH> &a, bool conjugated, columns<T> b,
                            int depth)
{
    T odd[4] = {}; /* a second chain halves the latency */
#pragma unroll
    for (int step = 0; step < DEPTH / 8; step++) {
        T left[4], right[2];
#pragma unroll
        for (int i = 0; i < 4; i++)
            left[i] = conjugate_if(conjugated, a.at[step][i]);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int row = 8 * step + b_row(i);
            right[i] = row < depth && b_col() < b.width ? b.values[row * b.stride + b_col()] : T{};
        }
        mma(step % 2 ? odd : sum, left, right);
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        sum[i] += odd[i];
}

/* sum += 16 rows of a, from `first_row`, times b. */
template <typename T>
DEVICE void multiply(T sum[4], operand<T> a, int first_row, bool conjugated, columns<T> b)
{
    enum { DEPTH = 16 };
#pragma unroll 1
    for (int first = 0; first < a.depth; first += DEPTH)
        apply_fragments(sum, load_fragments<T, DEPTH>(a, first_row, first), conjugated,
                        from_row(b, first), a.depth - first);
}

template <typename T>
DEVICE T *carry_of(const sweep<T> &s, const gpu_front &front, int slot, int col)
{
    return &s.carry(front.first_border + slot - front.pivots, col);
}

/* Brings `rows` rows of y from `position` on into `held`, divided by D. */
template <typename T>
DEVICE void await_divided(const gpu_plan &plan, const sweep<T> &s, columns<T> held, int position,
                          int rows)
{
    FOR_EACH_VALUE (row, rows, col, s.width) {
        T pivot = pivots_of<T>(plan)[position + row];
        held(row, col) = await(&s.y(position + row, col)) * quick_reciprocal(pivot);
    }
}

/* Brings the solution for `rows` of a front's border, from `slot` on, into `to`. */
template <typename T>
DEVICE void await_border(const gpu_plan &plan, const sweep<T> &s, columns<T> to,
                         const gpu_front &front, int slot, int rows)
{
    await_rows(to, s.solved, plan.border + front.first_border + slot - front.pivots, rows);
}

template <typename T>
DEVICE void store_solution(const sweep<T> &s, int position, int col, T value)
{
    hand_on(&s.solved(position, col), value);
    s.x(position, col) = value;
}

/* A row of the right-hand side, less what the stages that are solved already contribute. */
template <typename T>
DEVICE T right_hand_side(const gpu_plan &plan, const sweep<T> &s, int position, int col)
{
    const gpu_coupling &coupling = *s.coupling;
    T value = s.x(position, col);
    if (coupling.start)
        for (int64_t e = coupling.start[position]; e < coupling.start[position + 1]; e++)
            value -= of_member<T>(plan, coupling.values)[e] * s.x(coupling.index[e], col);
    return value;
}

/* Sums the right-hand side and the children's carries, in a fixed order, for the `rows` rows of one
 * strip of a front, or of all of it. Ends with a barrier. */
template <typename T>
DEVICE void gather_front(const gpu_plan &plan, const sweep<T> &s, columns<T> held,
                         const gpu_front &front, int strip, int rows)
{
    int first_slot = strip ? plan.strips[front.first_strip + strip].first_slot : 0;
    FOR_EACH_VALUE (row, rows, col, s.width)
        held(row, col) = first_slot + row < front.pivots
                             ? right_hand_side(plan, s, front.first_pivot + first_slot + row, col)
                             : T{};
    __syncthreads();
    for (int first = 0; first < front.children; first += WARP) {
        gpu_child child =
            plan.children[front.first_child + min(first + lane_index(), front.children - 1)];
        row_range part = rows == front.pivots + front.border ? row_range{0, child.border}
                                                             : rows_in_strip(plan, child, strip);
        bool reaches = first + lane_index() < front.children && part.count > 0;
        for (unsigned left = __ballot_sync(ALL_LANES, reaches); left; left &= left - 1) {
            int lane = __ffs((int)left) - 1, count = shuffle(part.count, lane);
            int64_t start = shuffle(child.first_border + part.begin, lane);
            FOR_EACH_VALUE (row, count, col, s.width) {
                int slot = plan.border_slot[start + row];
                T carry = await(&s.carry(start + row, col));
                held(slot - first_slot, col) += carry;
            }
            __syncthreads();
        }
    }
}
