/* Cuts along equal distances from a few far corners of the graph.
 *
 * On lattices the smallest separators are diagonal, which no coarse level can see; cutting along
 * them halves the work of factoring a cubic grid. Neighbours differ by at most 1 in distance, so
 * distances that are measured once give separators in every piece. */
#pragma once

#include "ordering/dissection/cut.h"

enum { NZ_LANDMARKS = 4 }; /* a box has that many diagonals */

typedef struct nz_position {
    uint16_t distance[NZ_LANDMARKS]; /* stops growing at UINT16_MAX */
} nz_position;

/* Writes the position of each vertex. */
bool nz_survey(const nz_level *graph, nz_arena *scratch, nz_position *position);

/* Writes the best such cut of `piece`, whose origins are vertices of the surveyed graph. */
bool nz_contour_cut(const nz_position *position, const nz_level *piece, int helpers,
                    const nz_arena *arena, nz_cut *cut);
