/* A large product of blocks with a vector takes as long as the bytes of its values, if enough of
 * them are on their way. So a tile copies all of its own to shared memory at once, and beside them
 * the piece of x for each block. */
#include "cuda/products/tiles.cuh"

enum { THREADS = 128 };

template <typename A, typename X>
static __global__ void __launch_bounds__(THREADS)
    multiply_blocks(product<A, X> p, tiling tiles, nz_blocks blocks, int value_bytes)
{
    char *space = (char *)dynamic_shared_memory();
    X *x = (X *)(space + value_bytes);
    uint16_t *start = (uint16_t *)(x + (tiles.items + tiles.slack) * blocks.cols);
    const share<A, X> s = share_of(p);
    const tile t = tile_between(tiles.cuts[s.block], tiles.cuts[s.block + 1]);
    const int size = blocks.rows * blocks.cols;
    const int64_t first = first_start(tiles, t);
    auto column = [&](int k) { return k < t.entries ? load_once(p.csr.col + t.entry + k) : 0; };
    int32_t col = column(threadIdx.x), next = column(threadIdx.x + THREADS);
    await_earlier_kernels();
    admit_next_kernel();
    const A *values = stage_values<THREADS>(s.values + t.entry * size, t.entries * size, space);
#pragma unroll 1
    for (int k = threadIdx.x; k < t.entries; k += THREADS, col = next, next = column(k + THREADS))
#pragma unroll 1
        for (int j = 0; j < blocks.cols; j++)
            stage_one(x + k * blocks.cols + j, s.b + col * blocks.cols + j);
    close_copy_group();
    stage_starts<THREADS>(tiles, t, first, start);
    wait_for_copies<0>();
    __syncthreads();

    const int rows = t.rows * blocks.rows, team_log = team_log_for<THREADS>(rows, 0);
    const int team = 1 << team_log, member = threadIdx.x & (team - 1);
    const int col_step = (int)nz_in_block(blocks, 0, 1);
#pragma unroll 1
    for (int base = 0; base < rows; base += THREADS >> team_log) {
        const int i = base + (threadIdx.x >> team_log), block_row = min(i / blocks.rows, t.rows);
        const int end = start[min(block_row + 1, t.rows)];
        const A *row = values + nz_in_block(blocks, i % blocks.rows, 0);
        sums<X, 1> sum = {};
#pragma unroll 1
        for (int j = 0; j < blocks.cols; j++, row += col_step)
#pragma unroll 4
            for (int k = start[block_row] + member; k < end; k += team)
                sum.at[0] += left_factor(p, row[k * size]) * loaded(x[k * blocks.cols + j]);
        add_across(sum, 1, team);
        if (member == 0 && i < rows)
            finish(p, s.c + ((int64_t)t.row * blocks.rows + i) * p.c_row, sum.at[0]);
    }
}

tiling nz_cuda_choose_block_tiles(const nz_product_job *job, int64_t longest)
{
    enum { TILE_BYTES = 15360 };
    const nz_blocks blocks = job->a.rows.blocks;
    const int64_t items = TILE_BYTES / (nz_block_size(blocks) * nz_type_size(job->a.type) +
                                        blocks.cols * nz_type_size(job->b.type));
    return longest <= items ? tiling_of(job->a.rows, (int)items, (int)longest) : tiling{};
}

nz_status nz_cuda_multiply_blocks(nz_context *ctx, const nz_product_job *job, const tiling &tiles)
{
    const nz_blocks blocks = job->a.rows.blocks;
    const int cells = tiles.items + tiles.slack;
    return with_types(job, [=](auto a, auto x) {
        typedef decltype(a) A;
        typedef decltype(x) X;
        const int value_bytes = staged_bytes<A>(cells * nz_block_size(blocks));
        size_t bytes =
            value_bytes + cells * blocks.cols * sizeof(X) + (tiles.items + 2) * sizeof(uint16_t);
        return launch_product(ctx, multiply_blocks<A, X>, {tiles.count, THREADS, bytes}, job->batch,
                              describe<A, X>(job), tiles, blocks, value_bytes);
    });
}
