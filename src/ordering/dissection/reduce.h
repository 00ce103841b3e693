/* Takes out of a graph what is easy to order, so that less is left to dissect. */
#pragma once

#include "ordering/dissection/level.h"
#include "ordering/dissection/watch.h"
#include "ordering/graph.h"

typedef struct nz_reduction {
    nz_level core;            /* what is left; the origin of a vertex is the first of its twins */
    int32_t n;                /* of the whole graph */
    int32_t early;            /* groups of twins that are eliminated before the core */
    int32_t late;             /* dense vertices, which come after it */
    const int32_t *next_twin; /* NULL if no twins were merged */
    nz_pool pool, core_pool;
} nz_reduction;

/* Writes the start and the end of `order`. Free the reduction whatever the result. */
bool nz_reduce(const nz_graph *graph, nz_watch *watch, int32_t *order, nz_reduction *reduction);
void nz_reduction_free(nz_reduction *reduction);

/* Completes `order`, in which the vertices of the core have been listed from `early` on. */
void nz_expand(const nz_reduction *reduction, int32_t *order);
