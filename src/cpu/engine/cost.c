#include "cpu/engine/cost.h"

/* The model is the same on every machine, so that the fronts are too. */
enum { LANES = 8, SOLVES = 2, TYPICAL_THREADS = 8 };

/* What the padding of a strip adds on average. */
static double padded(int32_t rows)
{
    return rows ? rows + (LANES - 1) / 2.0 : 0;
}

static double panel_entries(int32_t pivots, int32_t border)
{
    return pivots * (padded(pivots + LANES) / 2 + padded(border));
}

double nz_cpu_factor_seconds(nz_kind kind, int32_t pivots, int32_t border)
{
    double k = pivots, m = padded(border), update = m * (m + LANES) / 2;
    double products = k * (update + k * m / 2 + k * k / 6);
    double side = 0.25 * update + 0.4 * panel_entries(pivots, border) + 0.035 * products;
    return 1e-9 * (100 + 15 * k + 2 * m + (kind == NZ_KIND_LU ? 2 : 1) * side);
}

double nz_cpu_solve_seconds(nz_kind kind, int32_t pivots, int32_t border)
{
    (void)kind; /* either way, each of the two sweeps reads one side */
    return 1e-9 * (50 + 5.0 * pivots + border + 0.6 * panel_entries(pivots, border));
}

double nz_cpu_front_work(nz_kind kind, int32_t pivots, int32_t border)
{
    return (nz_cpu_factor_seconds(kind, pivots, border) +
            SOLVES * nz_cpu_solve_seconds(kind, pivots, border)) /
           TYPICAL_THREADS;
}

double nz_cpu_front_span(nz_kind kind, int32_t pivots, int32_t border)
{
    double alone = TYPICAL_THREADS * nz_cpu_front_work(kind, pivots, border);
    double shared = 20e-6 + 0.5e-6 * pivots;
    return alone < shared ? alone : shared;
}
