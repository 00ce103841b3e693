/* The rows for sparse products, sums and triangular solves, all in float64. */
#pragma once

#include "products.h"

void time_algebra(const workload *w);
void time_triangular(const workload *w);

/* The peer's A A or A + B with sorted columns, by its fastest algorithm: `first` from scratch, and
 * `repeated` with its symbolic phase kept. `values` gets the result's. Zeros if it fails. */
timing peer_square(const workload *w, plain_matrix a, nz_dense values);
timing peer_sum(const workload *w, plain_matrix a, plain_matrix b, nz_dense values);

/* The peer's solve with the unit lower triangle: `first` is the analysis, `repeated` a solve. */
timing peer_triangular(const workload *w, plain_matrix a, nz_dense b, nz_dense x);
