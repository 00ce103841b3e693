/* A vertex separator with its two sides, and how such cuts are judged. */
#pragma once

#include "ordering/dissection/level.h"

enum { NZ_SEPARATOR = 2 }; /* the sides are 0 and 1 */

typedef struct nz_cut {
    uint8_t *side;      /* of each vertex, and NZ_MAX_MEMBERS spare places */
    int32_t *separator; /* lists its vertices; has room for all of the level's */
    int32_t size;
    int32_t weight[3]; /* by side */
} nz_cut;

static inline nz_cut nz_cut_create(const nz_level *graph, nz_arena *arena)
{
    return (nz_cut){.side = NZ_NEW(arena, uint8_t, (int64_t)graph->n + NZ_MAX_MEMBERS),
                    .separator = NZ_NEW(arena, int32_t, graph->n)};
}

static inline double nz_total_weight(const int32_t weight[3])
{
    return (double)weight[0] + weight[1] + weight[NZ_SEPARATOR];
}

/* What the heavier side has beyond the share that keeps the tree shallow. */
static inline double nz_excess_weight(const int32_t weight[3])
{
    const double most = 0.72;
    double excess = NZ_MAX(weight[0], weight[1]) - most * nz_total_weight(weight);
    return NZ_MAX(excess, 0);
}

/* The separator's weight per pair of vertices that it separates; lower is better. The small terms
 * keep it finite, and rank empty separators by balance. */
static inline double nz_cut_cost(const int32_t weight[3])
{
    return (weight[NZ_SEPARATOR] + nz_excess_weight(weight) + 0.01) /
           ((weight[0] + 0.5) * (weight[1] + 0.5));
}
