/* Groups the nodes of an elimination tree into fronts, as an engine's cost model advises. */
#pragma once

#include "analysis/tree.h"

/* A front is named by its last node. Arrays are indexed by node. */
typedef struct nz_grouping {
    int32_t *joins;  /* a later node of the same front; itself for the last */
    int32_t *pivots; /* of the front that this node names */
    bool *packed;    /* that front holds several subtrees, so its border is not its last node's */
    int32_t fronts;
    double seconds; /* predicted for one factorization */
} nz_grouping;

/* The arrays come from `pool`. */
nz_status nz_amalgamate(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                        const nz_graph *graph, const nz_tree *tree, nz_grouping *out);
