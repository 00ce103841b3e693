/* What the kernels of the factorization and of the solve share: members, counters, strips. */
#pragma once

#include "cuda/ptx.cuh"
#include "cuda/team.cuh"

extern "C" {
#include "cuda/engine/plan.h"
}

/* Each member of a batch has a layer of the grid. */
DEVICE bool member_is_skipped(const gpu_plan &plan, const uint8_t *skip)
{
    return grid_layer() >= plan.members || (skip && skip[grid_layer()]);
}

/* This member's copy of one of the plan's arrays of values. */
template <typename V>
DEVICE V *of_member(const gpu_plan &plan, void *first)
{
    return (V *)((char *)first + grid_layer() * plan.member_bytes);
}

template <typename T>
DEVICE T *pivots_of(const gpu_plan &plan)
{
    return of_member<T>(plan, plan.pivots);
}

/* A launch whose blocks take `tasks` for each member by ticket, when the card holds `resident`. */
static inline launch_shape shape_for_tickets(const gpu_plan &plan, int64_t tasks, int64_t resident,
                                             int threads, size_t shared_bytes = 0)
{
    return in_layers({NZ_MIN(tasks, NZ_MAX(resident / plan.members, 1)), threads, shared_bytes},
                     plan.members);
}

/* Also a barrier, of the team or of the whole block. */
template <int THREADS = WHOLE_BLOCK>
DEVICE void team_wait_for(const int *counter, int least)
{
    if (team_member<THREADS>() == 0 && least > 0)
        wait_for(counter, least);
    team_sync<THREADS>();
}

/* Publishes what the whole team wrote, or that it has read. */
template <int THREADS = WHOLE_BLOCK>
DEVICE void team_raise(int *counter, int by = 1)
{
    team_sync<THREADS>();
    if (team_member<THREADS>() == 0)
        raise_counter(counter, by);
}

/* An entry of A, as gpu_plan lists it. */
struct listed_entry {
    uint64_t source;
    int slot, col;
};

DEVICE listed_entry unpack_entry(uint64_t bits)
{
    return {bits >> (ENTRY_COLUMN_BITS + ENTRY_SLOT_BITS),
            (int)((bits >> ENTRY_COLUMN_BITS) % (1 << ENTRY_SLOT_BITS)),
            (int)(bits % (1 << ENTRY_COLUMN_BITS))};
}

/* The rows of a child's border that fall into a strip of its parent. */
struct row_range {
    int begin, count;
};

DEVICE row_range rows_in_strip(const gpu_plan &plan, const gpu_child &child, int strip)
{
    const int32_t *cut = plan.cuts + child.first_cut;
    return {cut[strip], cut[strip + 1] - cut[strip]};
}

DEVICE row_range shuffle(row_range range, int lane)
{
    return {shuffle(range.begin, lane), shuffle(range.count, lane)};
}

template <typename R>
DEVICE complex_of<R> quick_reciprocal(complex_of<R> a)
{
    R scale = quick_reciprocal(abs1(a));
    complex_of<R> unit = a * scale;
    return conjugate(unit) * (scale * quick_reciprocal(unit.re * unit.re + unit.im * unit.im));
}

/* A symmetric factorization has side 0 alone, which stands for both. */
DEVICE int stored_side(const gpu_plan &plan, int side)
{
    return plan.kind == NZ_KIND_LU ? side : 0;
}

/* Column `col` of a strip of the factor. */
template <typename T>
DEVICE T *strip_column(const gpu_plan &plan, int side, const gpu_strip &strip, int col)
{
    return of_member<T>(plan, plan.factor) + stored_side(plan, side) * plan.side_size +
           strip.offset + (int64_t)col * strip.ld;
}

/* The block starts to bring an array into the L2 cache. */
template <typename T>
DEVICE void prefetch(const T *values, int count)
{
    enum { LINE = 128 };
    for (int byte = threadIdx.x * LINE; byte < count * (int)sizeof(T); byte += blockDim.x * LINE)
        prefetch_line((const char *)values + byte);
}
