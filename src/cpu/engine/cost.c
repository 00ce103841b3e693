#include "cpu/engine/cost.h"

enum { LANES = 8, TYPICAL_THREADS = 8 };

/* Halfway between the true padding and its average, since a step would stall a greedy search. */
static double padded(int32_t rows)
{
    return rows ? (rows + (LANES - 1) / 2.0 + ((rows + LANES - 1) & -LANES)) / 2 : 0;
}

nz_cost nz_dense_cost(nz_kind kind, int32_t pivots, int32_t border)
{
    double k = pivots, m = padded(border);
    double panel = k * (padded(pivots + LANES) / 2 + m), update = m * (m + LANES) / 2;
    double products = k * (update + k * m / 2 + k * k / 6);
    double side = 0.25 * update + 0.4 * panel + 0.035 * products;
    return (nz_cost){
        .factor = 1e-9 * (160 + 15 * k + 2 * m + nz_sides(kind) * side),
        .solve = 1e-9 * (80 + 5 * k + border + 0.8 * panel),
    };
}

nz_cost nz_sparse_cost(nz_kind kind, int32_t pivots, int64_t entries, int64_t products)
{
    return (nz_cost){
        .factor = 1e-9 * (5.0 * pivots + 1.5 * (double)entries + 1.2 * (double)products),
        .solve = 1e-9 * (2.0 * pivots + (kind == NZ_KIND_LU ? 0.8 : 1.6) * (double)entries),
    };
}

double nz_cpu_front_work(nz_kind kind, int32_t pivots, int32_t border)
{
    return nz_total_cost(nz_dense_cost(kind, pivots, border)) / TYPICAL_THREADS;
}

double nz_cpu_front_span(nz_kind kind, int32_t pivots, int32_t border)
{
    double alone = nz_total_cost(nz_dense_cost(kind, pivots, border));
    double shared = 20e-6 + 0.5e-6 * pivots;
    return alone < shared ? alone : shared;
}
