/* Moves a separator to the narrowest place near it, which local moves often cannot reach. */
#pragma once

#include "ordering/dissection/cut.h"

/* Keeps `cut` unless it finds a better one. */
bool nz_narrow_cut(const nz_level *graph, const nz_arena *arena, nz_cut *cut);
