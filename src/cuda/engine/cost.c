/* Predicts the time of a front on a card of the H100's class: one factorization and two solves. */
#include "core/scalar.h"
#include "cuda/engine/plan.h"

/* Seconds of one task, and how many such tasks run at once. */
static const double task_seconds = 5e-6, pivot_seconds = 0.15e-6;
static const double warps = 2000, blocks = 500;

/* Seconds of the whole card. An entry's price is also that of the memory it takes. */
static const double flop_seconds = 1 / 35e12, entry_seconds = 40e-12, solve_front_seconds = 5e-9;

double nz_cuda_front_work(nz_kind kind, int32_t pivots, int32_t border)
{
    double k = pivots, u = border, sides = nz_sides(kind);
    double solves =
        solve_front_seconds + sides * k * (NZ_MIN(k, (k + TILE) / 2) + u) * entry_seconds;
    if (gpu_is_whole(pivots, border))
        return solves +
               (task_seconds + k * pivot_seconds) / (pivots + border <= WARP_TILE ? warps : blocks);
    double strips = (double)(nz_ceil_div(pivots, TILE) + nz_ceil_div(border, TILE));
    double tasks = sides * strips * (strips + 1) / 2;
    double flops = sides * k * (k * k / 3 + k * u + u * u);
    return solves + (tasks * task_seconds + k * pivot_seconds) / blocks + flops * flop_seconds;
}

double nz_cuda_front_span(nz_kind kind, int32_t pivots, int32_t border)
{
    (void)kind;
    double tasks = gpu_is_whole(pivots, border) ? 1 : 2 * (double)nz_ceil_div(pivots, TILE) + 1;
    return 2 * tasks * task_seconds + pivots * pivot_seconds;
}
