/* A graph is coarsened once. Its parts inherit what lies on their side of each level. */
#pragma once

#include "ordering/level.h"

/* Levels with fewer vertices are too blurred to cut. */
#define NZ_COARSEST ((int)30)

/* The hierarchy lies in `home`. The origins of its level 0 are vertices of `graph`. */
bool nz_coarsen(const nz_level *graph, nz_arena *home, nz_arena *scratch, nz_hierarchy *hierarchy);

/* The hierarchy of the vertices v of level 0 with side[v] == which. They keep their origins. */
bool nz_inherit(const nz_hierarchy *whole, const uint8_t *side, int which, nz_arena *home,
                nz_hierarchy *part);
