/* The elimination tree of an ordered graph, and the sizes of the factor's columns. */
#pragma once

#include "analysis/postorder.h"
#include "analysis/quotient.h"

/* Nodes are the graph's vertices, renumbered in a postorder that lists the trees by stage and puts
 * each node's largest child last. */
typedef struct nz_tree {
    nz_postorder forest;
    int32_t *vertex; /* of each node */
    int32_t *border; /* unknowns below each node's diagonal block in L */
} nz_tree;

/* The arrays come from `pool`. order[k] is the vertex that is eliminated k-th. */
nz_status nz_tree_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                         const nz_graph *graph, const int32_t *order, nz_tree *tree);
