/* Predicted seconds on one core of a recent server, in double precision. The model is the same on
 * every machine, so that the fronts are too. */
#pragma once

#include "core/engine.h"

typedef struct nz_cost {
    double factor, solve;
} nz_cost;

nz_cost nz_dense_cost(nz_kind kind, int32_t pivots, int32_t border);

/* For pivots of a bundle, with `entries` off the diagonal, and `products` of two of those. */
nz_cost nz_sparse_cost(nz_kind kind, int32_t pivots, int64_t entries, int64_t products);

/* What plans minimize: one factorization and a few solves. */
static inline double nz_total_cost(nz_cost cost)
{
    return cost.factor + 2 * cost.solve;
}

/* The members of nz_cost_model. */
double nz_cpu_front_work(nz_kind kind, int32_t pivots, int32_t border);
double nz_cpu_front_span(nz_kind kind, int32_t pivots, int32_t border);
