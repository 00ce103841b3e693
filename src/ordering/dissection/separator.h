/* The search for a small, balanced vertex separator of one piece. */
#pragma once

#include "ordering/dissection/landmarks.h"

#include <omp.h>

/* What a piece learns from its ancestors. */
typedef struct nz_search {
    const nz_position *position;
    uint32_t seed; /* follows from the place in the tree */
    double share;  /* of the whole graph; the larger the piece, the more its separator is worth */
    int streak;    /* ancestors in a row that a contour cut best; negative if none came close */
} nz_search;

/* How many threads the piece may count on, while the others have pieces of their own. */
static inline int nz_helpers(const nz_search *search)
{
    int threads = omp_get_num_threads();
    return threads == 1 ? 1 : 1 + (int)(1.5 * search->share * threads);
}

/* Finds a cut of level 0, which lies in `arena`. Updates the streak, and drops the coarse levels if
 * the halves will not need them. */
bool nz_find_separator(nz_hierarchy *hierarchy, nz_search *search, nz_arena *arena, nz_cut *cut);
