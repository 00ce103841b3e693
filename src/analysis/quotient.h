/* The graph of B + B^T within the stages, in which unknowns that are eliminated together are one
 * weighted vertex: the halves of a 2x2 pivot, or a run of twins, which have identical rows. */
#pragma once

#include "analysis/problem.h"
#include "ordering/graph.h"

typedef struct nz_quotient {
    nz_graph graph;
    /* Both NULL if every unknown is its own vertex. */
    const int32_t *leader;    /* the first unknown of each vertex */
    const int32_t *vertex_of; /* each unknown */
} nz_quotient;

/* The arrays come from `pool`. */
nz_status nz_quotient_create(nz_context *ctx, nz_pool *pool, const nz_problem *problem,
                             bool merge_twins, nz_quotient *out);

static inline int32_t nz_vertex_leader(const nz_quotient *quotient, int32_t vertex)
{
    return quotient->leader ? quotient->leader[vertex] : vertex;
}

static inline int32_t nz_vertex_of(const nz_quotient *quotient, int32_t unknown)
{
    return quotient->vertex_of ? quotient->vertex_of[unknown] : unknown;
}

/* The other half of an unknown's 2x2 pivot, or -1. */
static inline int32_t nz_partner_of(const nz_problem *problem, int32_t unknown)
{
    return problem->request->partner ? problem->request->partner[unknown] : -1;
}
