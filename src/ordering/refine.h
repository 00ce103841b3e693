/* Vertex separators of one level, and their improvement by local moves. */
#pragma once

#include "ordering/level.h"

enum { NZ_SEPARATOR = 2 }; /* the sides are 0 and 1 */

typedef struct nz_cut {
    uint8_t *side;
    int32_t *separator; /* lists its vertices; has room for all of the level's */
    int32_t size;
    int32_t weight[3]; /* by side */
} nz_cut;

/* Lower is better. */
double nz_cut_cost(const int32_t weight[3]);

/* The workspace of one refinement at a time. */
typedef struct nz_refiner {
    int32_t *loss, *moved;
    struct nz_queue_entry *entry;
    int32_t capacity;
} nz_refiner;

nz_cut nz_cut_create(const nz_level *graph, nz_arena *arena);
nz_refiner nz_refiner_create(const nz_level *graph, nz_arena *arena);

/* Makes a cut by growing side 0 from `seed`, and stopping where the cost is least. */
void nz_grow_cut(const nz_level *graph, int32_t seed, const nz_refiner *refiner, nz_cut *cut);

void nz_refine_cut(const nz_level *graph, const nz_refiner *refiner, nz_cut *cut);
