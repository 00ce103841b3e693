/* The multilevel search for a small, balanced vertex separator. */
#pragma once

#include "ordering/refine.h"

/* Finds a cut of level 0, which lies in `arena`. */
bool nz_find_separator(const nz_hierarchy *hierarchy, uint32_t seed, double share, nz_arena *arena,
                       nz_cut *cut);
