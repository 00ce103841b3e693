/* Chooses an order of elimination and works out what it costs. */
#pragma once

#include "analysis/amalgamate.h"

typedef struct nz_elimination {
    nz_pool pool; /* owns the arrays */
    nz_ordering ordering;
    nz_tree tree;
    nz_grouping grouping;
} nz_elimination;

/* The ordering works on the graph, and so can take twins as one vertex. */
static inline bool nz_orders_graph(nz_ordering ordering)
{
    return ordering == NZ_ORDERING_AUTO || ordering == NZ_ORDERING_ND ||
           ordering == NZ_ORDERING_AMD;
}

/* `out` starts zeroed, and its pool is the caller's to free even after a failure. */
nz_status nz_choose_elimination(nz_context *ctx, const nz_problem *problem,
                                const nz_quotient *quotient, nz_elimination *out);
