/* The plan of a selected inversion on the CPU.
 *
 * A node of the descent is a front near the root, whose square lies in the arena, or else a whole
 * subtree for one thread. That thread keeps the squares at even and at odd depth on two stacks, so
 * that a square is free as soon as the last of its children has gathered. */
#pragma once

#include "core/descent.h"
#include "cpu/results/squares.h"

enum { NZ_IN_ARENA = 2 }; /* or else on stack 0 or 1 */

typedef struct nz_square_place {
    int64_t offset; /* in vectors */
    int32_t area;
    int32_t word; /* where a bundle that is its parent has the targets of its update */
} nz_square_place;

typedef struct nz_inverse_plan {
    nz_descent descent;
    nz_span *fronts;         /* of each node */
    nz_square_place *places; /* of each front */
    int32_t *step_word;      /* by position, for each step of a bundle in turn */

    int32_t threads;
    int64_t stack_vectors[2]; /* for each thread */
    double seconds;           /* the sum of nz_front_seconds */
    char *arena, *stacks;
    _Atomic int *counters;
} nz_inverse_plan;

/* The predicted time to factor a front, which that to invert it follows. */
static inline double nz_front_seconds(const nz_factors *plan, const nz_front *front)
{
    return nz_total_cost(nz_front_cost(plan, front));
}

/* A front that is handled whole is one tile of pivots and one of border. */
static inline nz_tiling nz_tile_square(const nz_factors *plan, const nz_front *front)
{
    int32_t pivot_rows = nz_whole_strips(front->columns, plan->lanes);
    if (front->tile)
        return nz_tile_front(front, front->tile, plan->lanes);
    return (nz_tiling){NZ_WHOLE_ROWS, pivot_rows, nz_front_rows(front, plan->lanes), 1,
                       1 + (front->border > 0)};
}
