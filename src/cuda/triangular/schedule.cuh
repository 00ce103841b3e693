/* How a triangular solve is laid out on the GPU.
 *
 * A deep system is bound by the latency of its longest chain of dependencies. So a block solves a
 * chunk of consecutive rows and passes their unknowns on through shared memory; a chain pays for
 * global memory only where it leaves a chunk. Blocks take chunks in order, and thus wait only for
 * blocks that have started. Within a chunk, rows go by their level in the whole system.
 *
 * Rows are numbered by `place`, their order of elimination, which is reversed in an upper triangle.
 */
#pragma once

#include "cuda/ptx.cuh"
#include "cuda/team.cuh"

extern "C" {
#include "core/scratch.h"
#include "core/triangular_ops.h"
}

enum { MOST_CHUNK_ROWS = 1024, MOST_THREADS = 512, ENTRIES_PER_LANE = 4 };

/* Divides numbers below 2^31 by a multiplication (Granlund and Montgomery, 1994). */
struct divider {
    uint32_t factor;
    int shift;
};

static inline divider divider_for(int32_t divisor)
{
    const int shift = 31 + (divisor > 1 ? 32 - __builtin_clz(divisor - 1) : 0);
    return {(uint32_t)(((1ULL << shift) + divisor - 1) / divisor), shift};
}

DEVICE int32_t quotient(uint32_t n, divider by)
{
    return (int32_t)((uint64_t)n * by.factor >> by.shift);
}

/* Kernels are compiled with and without blocks, since every instruction delays a chain. */
template <bool BLOCKS>
DEVICE nz_half_entry entry_at(nz_blocks blocks, divider by_cols, int64_t edge, uint32_t e,
                              bool upper)
{
    if (BLOCKS)
        return nz_half_entry_after(blocks, edge, e, quotient(e, by_cols), upper);
    return {edge + (upper ? -(int)e : (int)e), 0};
}

/* A task is a warp's work: rows of one level that are consecutive in the order, widest first. Each
 * array has an element for each row, 8 bytes in all, which is no more than B and X take. */
struct schedule {
    divider by_block_rows, by_block_cols;
    int32_t rows, chunk_rows, chunks;
    int32_t first_without_pivot; /* a row, or `rows` */
    int threads;
    int32_t *counts; /* by place, as in nz_half_row */
    uint16_t *order; /* a row's slot in the chunk, plus MOST_CHUNK_ROWS times its first lane */
    uint16_t *tasks; /* where each begins in the chunk's order; in place of the 0, their number */
};

/* Turns a row into a place and back. */
DEVICE int32_t mirrored(int32_t index, int32_t rows, bool upper)
{
    return upper ? rows - 1 - index : index;
}

/* A row is shared by 2 to this power of lanes. */
DEVICE int lane_bits(int32_t count)
{
    return min(5, 32 - __clz(max(count - 1, 0) / ENTRIES_PER_LANE));
}

nz_status nz_cuda_schedule_triangle(nz_context *ctx, const nz_triangular_job *job, nz_pool *pool,
                                    const void **analysis);
