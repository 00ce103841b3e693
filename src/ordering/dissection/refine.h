/* Making a cut, and improving it by local moves. */
#pragma once

#include "ordering/dissection/cut.h"

/* Grows side 0 by breadth from `seed`, and stops where the cost is least. */
bool nz_grow_cut(const nz_level *graph, int32_t seed, const nz_arena *arena, nz_cut *cut);

bool nz_refine_cut(const nz_level *graph, const nz_arena *arena, nz_cut *cut);
