/* A graph is coarsened once. Its parts inherit what lies on their side of each level. */
#pragma once

#include "ordering/dissection/level.h"
#include "ordering/dissection/watch.h"

/* Levels with fewer vertices are too blurred to cut. */
enum { NZ_COARSEST = 20 };

/* The hierarchy lies in `home`. The origins of its level 0 are vertices of `graph`. Also gives
 * false if the watch says stop. */
bool nz_coarsen(const nz_level *graph, nz_watch *watch, nz_arena *home, nz_arena *scratch,
                nz_hierarchy *hierarchy);

/* The hierarchy of the vertices v of level 0 with side[v] == which. They keep their origins. */
bool nz_inherit(const nz_hierarchy *whole, const uint8_t *side, int which, int helpers,
                nz_arena *home, nz_hierarchy *part);
