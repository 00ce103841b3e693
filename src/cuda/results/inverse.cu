/* Selected inversion in one launch, by the schedule of core/descent.h. A diagonal tile is stored as
 * its inverse G, so that every step is a product, whatever pivoting G holds. */
#include "cuda/results/tile_product.cuh"
#include "cuda/results/whole_front.cuh"

template <typename T>
union inverse_memory {
    tile<T, WARP_TILE> light[TICKET_WARPS];
    tile<T, TILE> x;
    slices<T> pipe;
};

/* Stores an entry of a tile, and if that is `diagonal` its mirror image on the other side too. */
template <typename T>
struct tile_writer {
    T *sides[2];
    int ld;
    bool diagonal, hermitian;

    __device__ void operator()(int side, int r, int c, T value) const
    {
        (side ? sides[1] : sides[0])[c * ld + r] = value;
        if (diagonal)
            (side ? sides[0] : sides[1])[r * ld + c] = conjugate_if(hermitian, value);
    }
};

/* Also zeroes the padding below the tile on the sides up to `last_side`, since products read it. */
template <typename T>
DEVICE tile_writer<T> open_tile(const inverse_job<T> &job, const tile_target &t, int last_side)
{
    tile_writer<T> writer = {
        {}, t.row.ld, t.row.first_slot == t.col.first_slot, nz_is_hermitian(job.plan.kind)};
#pragma unroll
    for (int side = 0; side < 2; side++) {
        writer.sides[side] = square_strip(job, side, t.own) + t.col.first_slot * t.row.ld;
        if (int c = threadIdx.x; side >= t.side && side <= last_side && c < t.col.rows)
            for (int r = t.row.rows; r < t.row.ld; r++)
                writer.sides[side][c * t.row.ld + r] = T{};
    }
    return writer;
}

template <typename T>
DEVICE void gather_tile(const inverse_job<T> &job, const gpu_front &front, const nz_node &node,
                        const tile_target &t)
{
    wait_for_room<4 * WARP>(job, node);
    gather_border<T, TILE>(job, front, {t.row.first_slot - front.pivots, t.row.rows},
                           {t.col.first_slot - front.pivots, t.col.rows}, open_tile(job, t, 1));
    if (threadIdx.x == 0)
        raise_counter(counter_of(job, node, NZ_GATHERS_DONE), 1);
}

/* Waits for the tile of the task's row in column `last`, and returns how many are ready from there
 * down to just after `stop`. Also a barrier. */
template <typename T>
DEVICE int await_tiles(const inverse_job<T> &job, const nz_node &node, const nz_descent_task &task,
                       int last, int stop)
{
    int count = 0;
    if (warp_index() == 0) {
        int j = last - lane_index();
        nz_milestone needed = nz_tile_milestone(&node, 1 + stored_side(job.plan, 1), task.row,
                                                max(j, stop + 1), task.side);
        const int *counter = counter_of(job, node, needed.counter);
        if (j == last)
            wait_for(counter, needed.least);
        __syncwarp();
        unsigned late = __ballot_sync(ALL_LANES, j <= stop || load_relaxed(counter) < needed.least);
        count = late ? __ffs((int)late) - 1 : WARP;
        if (count > 1 && lane_index() < count)
            wait_for(counter, needed.least);
    }
    return from_first_thread(count);
}

/* Leaves in x the right-hand side of the tile's equation. */
template <typename T>
DEVICE void look_right(const inverse_job<T> &job, inverse_memory<T> &memory, const gpu_front &front,
                       const nz_node &node, const nz_descent_task &task, const tile_target &t)
{
    accumulator<T> sum;
    FOR_EACH_HELD (m, n, i, r, c)
        sum.at[m][n][i] = task.row == task.col && max(r, c) < t.col.rows
                              ? -diagonal_term<T>(job.plan, front, t.col, r, c)
                              : T{};
    for (int j = front.strips - 1; j > task.col;) {
        int count = await_tiles(job, node, task, j, j > task.row ? task.row : task.col);
        int last = front.first_strip + j;
        if (j > task.row)
            add_products<T, true>(sum, memory.pipe, job, t, last, last - count);
        else
            add_products<T, false>(sum, memory.pipe, job, t, last, last - count);
        j -= count;
    }
    __syncthreads();
    FOR_EACH_HELD (m, n, i, r, c)
        memory.x(r, c) = -sum.at[m][n][i];
    __syncthreads();
}

template <typename T>
DEVICE void finish_tile(const inverse_job<T> &job, tile<T, TILE> &x, const tile_target &t)
{
    const gpu_plan &plan = job.plan;
    int first = 16 * warp_index(), k = t.col.rows;
    fragments<T, TILE> a = load_fragments<T, TILE>({x.values, 1, x.LD, TILE, TILE}, first, 0);
    __syncthreads();
    copy_columns<T, TILE>(x.values,
                          {strip_column<T>(plan, t.side, t.col, t.col.first_slot), t.col.ld}, 0, k);
    close_copy_group();
    tile_writer<T> write = open_tile(job, t, t.row.first_slot == t.col.first_slot ? 1 : t.side);
    bool symmetric = write.diagonal && plan.kind != NZ_KIND_LU;
    write.diagonal &= !symmetric;
    wait_for_copies<0>();
    __syncthreads();
    if (first < t.row.rows)
        times_panel(a, {x.values, x.LD}, k, k, [&](int r, int c, T z) {
            if (first + r < t.row.rows)
                write(t.side, first + r, c, z);
        });
    __syncthreads();
    if (!symmetric)
        return;
    copy_columns<T, TILE>(x.values, {write.sides[0], write.ld}, 0, k);
    close_copy_group();
    wait_for_copies<0>();
    __syncthreads();
    FOR_EACH_PLACE (r, k, c, k)
        write(0, r, c, mean_of_halves(plan, x, r, c));
    __syncthreads();
}

/* The task of a diagonal tile also delivers its column, of which it has seen only side 1. */
template <typename T>
DEVICE void deliver_column(const inverse_job<T> &job, const gpu_front &front, const nz_node &node,
                           int col, int first_slot)
{
    for (int row = col + 1 + threadIdx.x; job.plan.kind == NZ_KIND_LU && row < front.strips;
         row += blockDim.x) {
        nz_milestone needed = nz_tile_milestone(&node, 2, row, col, 0);
        wait_for(counter_of(job, node, needed.counter), needed.least);
    }
    __syncthreads();
    deliver_entries<4 * WARP>(job, job.plan.strips + front.first_strip + col,
                              [&](int side, int slot, int c) {
                                  return row_of_square(job, front, slot)(side, first_slot + c);
                              });
    __syncthreads();
}

template <typename T>
DEVICE void run_tile_task(const inverse_job<T> &job, inverse_memory<T> &memory,
                          const gpu_front &front, const nz_node &node, const nz_descent_task &task)
{
    const gpu_strip *strips = job.plan.strips + front.first_strip;
    tile_target t = {strips[task.row], strips[task.col], front.first_strip + task.row, task.side};
    int sides = 1 + stored_side(job.plan, 1);
    if (task.col >= front.blocks) {
        gather_tile(job, front, node, t);
    } else if (front.pivots > 0) {
        prefetch(strip_column<T>(job.plan, t.side, t.col, t.col.first_slot), t.col.ld * t.col.rows);
        look_right(job, memory, front, node, task, t);
        finish_tile(job, memory.x, t);
        bool diagonal = task.row == task.col;
        if (int side = threadIdx.x; diagonal ? side < sides : side == task.side)
            raise_counter(counter_of(job, node, NZ_ROWS_DONE + task.row * sides + side),
                          diagonal ? front.blocks - task.col : 1);
        if (diagonal)
            deliver_column(job, front, node, task.col, t.col.first_slot);
    }
    if (threadIdx.x == 0)
        raise_counter(counter_of(job, node, NZ_TASKS_DONE), 1);
}

/* How many a processor has registers for. */
template <typename T>
constexpr int resident_blocks = sizeof(T) > 8 ? 2 : 4;

template <typename T>
static __global__ void __launch_bounds__(TICKET_WARPS *WARP, resident_blocks<T>)
    invert_fronts(const __grid_constant__ inverse_job<T> job)
{
    inverse_memory<T> &memory = *(inverse_memory<T> *)dynamic_shared_memory();
    const gpu_inverse &inverse = job.inverse;
    int *tickets = inverse.counters + inverse.counter_count - 1;
    for (int ticket; (ticket = take_ticket(tickets)) < inverse.tickets;) {
        nz_descent_task task = inverse.tasks[ticket * TICKET_WARPS + warp_index()];
        if (task.node < 0)
            continue;
        const gpu_front &front = job.plan.fronts[task.node];
        const nz_node &node = inverse.nodes[task.node];
        if (node.light)
            invert_whole(job, memory.light[warp_index()], front, node);
        else if (node.tiles == 0)
            invert_whole(job, memory.x, front, node);
        else
            run_tile_task(job, memory, front, node, task);
    }
}

template <typename T>
static nz_status invert(nz_context *ctx, const gpu_plan &plan, const gpu_inverse &inverse,
                        void *values)
{
    int64_t resident = (int64_t)session_of(ctx)->processors * resident_blocks<T>;
    RETURN_IF_FAILED(
        ctx->backend->zero(ctx, inverse.counters, inverse.counter_count * sizeof(int32_t)));
    return launch(
        ctx, invert_fronts<T>,
        {NZ_MIN(inverse.tickets, resident), TICKET_WARPS * WARP, sizeof(inverse_memory<T>)},
        inverse_job<T>{plan, inverse, (T *)values});
}

nz_status nz_cuda_invert(nz_context *ctx, const nz_factors *factors, void *plan, void *values)
{
    return INSTANCE(invert, factors->type)(ctx, factors->plan, *(const gpu_inverse *)plan, values);
}
