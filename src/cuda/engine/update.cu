/* Writes the last front's update out as a whole matrix of the outer unknowns. */
#include "cuda/engine/tile.cuh"

extern "C" {
#include "core/matrix_ops.h"
}

enum { SQUARE = WARP, THREADS = 8 * WARP };

template <typename T>
DEVICE void write_entry(const nz_update_job &job, int64_t i, int64_t j, T value)
{
    ((T *)job.to)[i + j * job.rows] =
        convert<T>(convert<wide_of<T>>(value) * nz_multiplier(NULL, job.row_scale, i) *
                   nz_multiplier(NULL, job.col_scale, j));
}

/* A block takes a square on or below the diagonal, and turns its mirror image in shared memory. */
template <typename T>
static __global__ void __launch_bounds__(THREADS)
    read_squares(const __grid_constant__ gpu_plan plan, const nz_update_job job, int across)
{
    __shared__ T turned[SQUARE][SQUARE + 1];
    const gpu_front root = plan.fronts[plan.front_count - 1];
    int first_row = (int)blockIdx.x % across * SQUARE,
        first_col = (int)blockIdx.x / across * SQUARE;
    if (first_row < first_col || first_row >= root.border)
        return;
    const int32_t *position = plan.border + root.first_border;
    const T *lower = update_of<T>(plan, root.update, root.border, 0);
    const T *upper = update_of<T>(plan, root.update, root.border, stored_side(plan, 1));
    bool hermitian = nz_is_hermitian(plan.kind);
    FOR_EACH_PLACE (r, SQUARE, c, SQUARE) {
        int row = first_row + r, col = first_col + c;
        if (row >= root.border || row < col)
            continue;
        T value = lower[packed_column(root.border, col) + row];
        turned[c][r] = conjugate_if(hermitian, upper[packed_column(root.border, col) + row]);
        write_entry(job, position[row] - plan.n, position[col] - plan.n,
                    hermitian && row == col ? make<T>(re(value)) : value);
    }
    __syncthreads();
    FOR_EACH_PLACE (c, SQUARE, r, SQUARE)
        if (int row = first_row + r, col = first_col + c; row < root.border && row > col)
            write_entry(job, position[col] - plan.n, position[row] - plan.n, turned[c][r]);
}

template <typename T>
static nz_status read_update(nz_context *ctx, const nz_factors *factors, const nz_update_job *job)
{
    int64_t across = nz_ceil_div(job->rows, SQUARE);
    return launch(ctx, read_squares<T>, {across * across, THREADS}, factors->plan, *job,
                  (int)across);
}

nz_status nz_cuda_read_update(nz_context *ctx, const nz_factors *factors, const nz_update_job *job)
{
    return INSTANCE(read_update, factors->type)(ctx, factors, job);
}
