/* Chooses the pairs of vertices that one step of coarsening merges. */
#pragma once

#include "ordering/dissection/contract.h"

/* No pair weighs more than `max_weight`. The arrays of `pairs` lie in `arena`. */
bool nz_pair_vertices(const nz_level *graph, int32_t max_weight, nz_arena *arena,
                      nz_contraction *pairs);
